"""Adds, replaces and removes whole playlists. The index is built anew; what was trained stays."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data import ids, songs, stored
from gpurec.data.collector import Collector
from gpurec.data.folder import Store
from gpurec.data.parts import Part
from gpurec.data.playlists import Playlists
from gpurec.data.rows import Array
from gpurec.errors import InputError
from gpurec.model import indexing, training
from gpurec.model.fitted import Fitted


def update(
    model: Fitted,
    added: Playlists | None,
    replacing: Playlists | None,
    removed: pa.Array | None,
    threads: int | None,
    memory: int | str | None,
) -> Store:
    incoming = [playlists for playlists in (added, replacing) if playlists is not None]
    if not incoming and removed is None:
        raise InputError("nothing to update: give --add, --replace or --remove")
    known_pids = ids.whole(model.store.table("playlists", ["pid"])["pid"])
    named = [playlists.pids for playlists in incoming] + (
        [] if removed is None else [removed.unique()]
    )
    distinct, numbers = ids.number(pa.chunked_array(map(ids.as_text, named), pa.string()))
    _refuse(
        distinct, np.bincount(numbers) > 1, "is given to more than one of add, replace and remove"
    )
    if added is not None:
        known = ids.look_up(added.pids, known_pids) != ids.UNKNOWN
        _refuse(added.pids, known, "is in the model already; only --replace overwrites a playlist")
    kept = np.ones(len(known_pids), bool)
    for pids, verb in ((replacing and replacing.pids, "replace"), (removed, "remove")):
        if pids is not None:
            places = ids.look_up(pids, known_pids)
            _refuse(
                pids, places == ids.UNKNOWN, f"is not in the model, so there is nothing to {verb}"
            )
            kept[places] = False
    if not kept.any() and not incoming:
        raise InputError("removing every playlist would leave no model")

    incoming = [_with_known_songs(own, model) for own in incoming]
    store = indexing.build(_merged(model, kept, incoming, threads), model.settings, threads, memory)
    return store.extended(_trained(model, Fitted(store)))


def _merged(
    model: Fitted, kept: Array, incoming: list[Playlists], threads: int | None
) -> Playlists:
    """The kept playlists and the incoming ones, with their tracks in no set order."""
    old = Part.of_playlists(stored.corpus(model.store), kept)  # not cached, so that it is freed
    # Only a playlist that stays may describe a track.
    gone = model.index.tracks_of.take(np.flatnonzero(~kept)).items
    remaining = model.index.playlists_of.lengths() - np.bincount(gone, minlength=model.catalog.size)
    old.precedence[remaining == 0] = 2**62
    collector = Collector(threads=threads)
    collector.add(old)
    for playlists in incoming:
        # The model's ids keep their type where the new ones allow it.
        collector.add(replace(Part.of_playlists(playlists), text_ids=frozenset()))
    return collector.finish(sorts_tracks=False)


def _refuse(pids: pa.Array, marks: Array, problem: str) -> None:
    if marks.any():
        others = f" (and {marks.sum() - 1:,} more)" if marks.sum() > 1 else ""
        raise InputError(f"pid {pids[int(marks.argmax())]}{others} {problem}")


def _with_known_songs(playlists: Playlists, model: Fitted) -> Playlists:
    """A song that came without an id takes the one that it has in the model."""
    track_ids = ids.as_text(playlists.track_ids)
    unnamed = songs.are_made_up(track_ids)
    if not unnamed.any():
        return playlists
    numbers = model.catalog.numbers_of(playlists.tracks)
    known = ids.as_text(ids.taken(model.catalog.ids, np.where(unnamed, numbers, ids.UNKNOWN)))
    tracks = playlists.tracks.set_column(0, "track_uri", pc.coalesce(known, track_ids))
    return replace(playlists, tracks=tracks)


def _trained(old: Fitted, new: Fitted) -> dict[str, Any]:
    contents: dict[str, Any] = {}
    if old.matchers:
        contents |= training.contents_of(training.carried(old.learned, old, new))
    for name, matcher in old.matchers.items():
        contents |= matcher.contents(name)
    if "doc2vec" in old.settings.extras:
        contents |= old.doc2vec.renumbered(old.catalog.numbers(new.catalog.ids)).contents("doc2vec")
    return contents

"""From a corpus to everything in a model that needs no training."""

import importlib
from collections import ChainMap
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from gpurec import progress
from gpurec.data import ids, songs, stored
from gpurec.data.folder import Store
from gpurec.data.playlists import Playlists
from gpurec.data.readers import Data, ReadOptions, rapids, read_playlists
from gpurec.data.rows import Array
from gpurec.errors import InputError
from gpurec.kernels.device import choose
from gpurec.model import groups, releases
from gpurec.model.settings import Settings
from gpurec.resources import at_once, check_fits
from gpurec.scoring import index, signals

_BYTES_PER_ENTRY = 48


def read(data: Data, options: ReadOptions, device: str) -> Playlists:
    """With the `rapids` extra and a GPU that works, cuDF decodes the Parquet."""
    wants_card = device == "cuda" or (device == "auto" and rapids.is_installed())
    if wants_card and (card := choose(device, 1, 1)).is_gpu and rapids.is_installed():
        with card.active():
            return read_playlists(data, replace(options, frames=importlib.import_module("cudf")))
    return read_playlists(data, options)


def build(
    corpus: Playlists,
    settings: Settings,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Store:
    """`corpus` has its tracks in id order, as a reader leaves them, which settles ties."""
    source = ", ".join(map(str, corpus.files[:3])) or "the corpus"
    if not len(corpus.tracks):
        raise InputError(f"{source}: the playlists hold no tracks")
    check_fits(len(corpus.entries.items) * _BYTES_PER_ENTRY, memory, f"indexing {source}")
    with progress.task("Indexing"):
        weights = _playlist_weights(corpus, settings, source)
        (built, order), ordered, *keyed = at_once(
            threads,
            partial(index.build, corpus.entries, len(corpus.tracks), weights, threads),
            partial(signals.order_matters, corpus.entries),
            *(partial(groups.keyed, corpus.tracks, kind) for kind in groups.KINDS),
        )
        corpus = corpus.renumbered(order, threads)
        contents: dict[str, Any] = {"tracks_by_id": ids.inverse(order)}
        by_kind = {
            f"{kind}s": partial(
                groups.by_popularity, corpus.tracks, kind, keys, of[order], built.popularity
            )
            for kind, (keys, of) in zip(groups.KINDS, keyed, strict=True)
            if len(keys)
        }
        grouped = {}
        for name, (of_track, table) in zip(
            by_kind, at_once(threads, *by_kind.values()), strict=True
        ):
            contents[name], grouped[name] = table, (of_track, ids.whole(table["name"]))
        jobs = signals.jobs(corpus, built, grouped, ordered)
        if "artists" in grouped and "track_name" in corpus.tracks.column_names:
            names = ids.whole(corpus.tracks["track_name"])
            jobs.insert(0, partial(releases.contents, names, grouped["artists"][0]))
        contents |= ChainMap(*at_once(threads, *jobs))
    manifest = {
        "playlists": len(corpus),
        "tracks": len(corpus.tracks),
        "entries": len(corpus.entries.items),
        "columns": corpus.details.column_names + corpus.tracks.column_names,
        "made_up_ids": bool(songs.are_made_up(corpus.track_ids).any()),
        "settings": asdict(settings),
    }
    return Store({**stored.contents(corpus), **index.contents(built), **contents}, manifest)


def _playlist_weights(corpus: Playlists, settings: Settings, source: str) -> Array:
    if settings.weight == "none":
        return index.UNWEIGHTED
    if "num_followers" not in corpus.details.column_names:
        raise InputError(f"{source}: --weight followers needs a num_followers column")
    followers: Array = corpus.details["num_followers"].fill_null(1).to_numpy()
    return np.clip(followers, 1, 2**40)

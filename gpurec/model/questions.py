"""Query playlists, put into one model's numbers."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from gpurec.data import ids
from gpurec.data.playlists import Playlists
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError, counted, warn
from gpurec.model import groups, releases
from gpurec.model.fitted import Fitted
from gpurec.scoring import texts
from gpurec.scoring.method import Batch

_BATCH_WORTH_GUARDING = 100
_SEEDS_TO_PLAN_BY = 500_000


class Questions:
    def __init__(self, playlists: Playlists, model: Fitted) -> None:
        """The model's own corpus, as `playlists`, asks without the vote of each itself."""
        self.playlists, self._model = playlists, model
        self.are_own = model.holds(playlists)
        if self.are_own:
            self.numbers = np.arange(model.catalog.size, dtype=np.int32)
        else:
            self.numbers = model.catalog.numbers_of(playlists.tracks)
        unknown = self.numbers == ids.UNKNOWN
        self.seeds = len(playlists.entries.items)
        pieces = playlists.entries.pieces() if unknown.any() else ()
        self.unknown_seeds = sum(int(np.count_nonzero(unknown[rows.items])) for rows, _ in pieces)

    def check_known(self, max_unknown: float) -> None:
        """A batch that is nearly all unknown means a changed id format, not a result."""
        if not self.unknown_seeds:
            return
        example = self.playlists.track_ids[int(np.argmax(self.numbers == ids.UNKNOWN))].as_py()
        is_large = len(self.playlists) >= _BATCH_WORTH_GUARDING
        if is_large and self.unknown_seeds > max_unknown * self.seeds:
            raise InputError(
                f"{self.unknown_seeds / self.seeds:.0%} of the seeds are unknown to the model: the "
                f"queries have ids like {example!r}, and the model like "
                f"{self._model.catalog.ids[0].as_py()!r}; --max-unknown 1 goes on regardless"
            )
        unknown = counted(self.unknown_seeds, "unknown seed")
        warn(f"skipped {unknown} of {self.seeds:,}, such as {example!r}")

    def sample_of_seeds(self) -> Array:
        entries = self.playlists.entries.items
        seeds: Array = self.numbers[entries[:: len(entries) // _SEEDS_TO_PLAN_BY + 1]]
        return seeds[seeds != ids.UNKNOWN]

    def batch(self, queries: Array, with_signals: bool = True, with_songs: bool = False) -> Batch:
        """Without signals, only what cosine and the baselines need is filled in."""
        offsets, places = self.playlists.entries.places(queries)
        entries = Rows(offsets, self.playlists.entries.items[places])
        tracks = self.numbers[entries.items]
        known = tracks != ids.UNKNOWN
        batch = Batch.of_seeds(Rows.of_pairs(entries.owners()[known], tracks[known], len(queries)))

        pids = self.playlists.pids.take(queries).cast(pa.string()).cast(pa.binary()).to_pylist()
        salts = np.fromiter(map(xxhash.xxh3_64_intdigest, pids), np.uint64, len(pids))
        more: dict[str, Any] = {"salts": salts}
        if self.are_own:
            more["own"] = Rows(np.arange(len(queries) + 1), queries.astype(np.int32))
        if with_songs:
            songs = self._songs[entries.items]
            more["songs"] = Rows(offsets, songs).where(songs != ids.UNKNOWN)
        if with_signals:
            distinct = entries.without_repeats()
            numberings = zip(
                ("sequence", "artists", "albums"), (self.numbers, *self._groups), strict=True
            )
            more |= {name: Rows(distinct.offsets, of[distinct.items]) for name, of in numberings}
            if self._model.signals.passages is not None:
                more["is_start"] = self._are_starts(entries, places)
            if "name" in self.playlists.details.column_names:
                more["titles"] = texts.normalised(self.playlists.details["name"].take(queries))
        return replace(batch, **more)

    def _are_starts(self, entries: Rows, places: Array) -> Array:
        """Positions that leave many gaps belong to tracks from all over a playlist."""
        if self.playlists.positions is None:
            return np.ones(entries.height, bool)
        last = entries.reduce(np.maximum, self.playlists.positions[places])
        starts: Array = last <= 1.1 * entries.lengths()
        return starts

    @cached_property
    def _groups(self) -> list[Array]:
        """Each track's artist and album in the model, also where the track itself is unknown."""
        signals, tracks = self._model.signals, self.playlists.tracks
        unknown = np.flatnonzero(self.numbers == ids.UNKNOWN)
        found = []
        for kind, grouped in zip(groups.KINDS, (signals.artists, signals.albums), strict=True):
            numbers = np.full(len(tracks), ids.UNKNOWN, np.int32)
            if grouped is not None:
                numbers = grouped.of_track[self.numbers]
                keys = groups.keys_of(tracks.take(unknown), kind)
                numbers[unknown] = self._model.catalog.group_numbers(kind, keys)
            found.append(numbers)
        return found

    @cached_property
    def _songs(self) -> Array:
        """Each track's song in the model; an unknown track may be a release of a known song."""
        store, size = self._model.store, self._model.catalog.size
        songs: Array = store.numbers("songs.of_track", size, size)[self.numbers]
        unknown = np.flatnonzero(self.numbers == ids.UNKNOWN)
        names = groups.column(self.playlists.tracks, "track_name").take(unknown)
        songs[unknown] = releases.numbers(store, names, self._groups[0][unknown])
        return songs

"""Query playlists, put into one model's numbers."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import xxhash

from gpurec.data import ids
from gpurec.data.playlists import Playlists
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError, counted, warn
from gpurec.model import groups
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
        self.unknown_seeds = int(np.count_nonzero(unknown[playlists.entries.items]))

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

    def batch(self, queries: Array, with_signals: bool = True) -> Batch:
        """Without signals, only what cosine and the baselines need is filled in."""
        offsets, places = self.playlists.entries.places(queries)
        entries = Rows(offsets, self.playlists.entries.items[places])
        tracks = self.numbers[entries.items]
        known = tracks != ids.UNKNOWN
        seeds = Rows.of_pairs(entries.owners()[known], tracks[known], len(queries))

        pids = self.playlists.pids.take(queries).cast(pa.string()).cast(pa.binary()).to_pylist()
        salts = np.fromiter(map(xxhash.xxh3_64_intdigest, pids), np.uint64, len(pids))
        none = Rows.of_lengths(np.zeros(len(queries), np.int64))
        own = Rows(np.arange(len(queries) + 1), queries.astype(np.int32)) if self.are_own else none
        is_start, titles = np.zeros(len(queries), bool), pa.repeat("", len(queries))
        if not with_signals:
            return Batch(seeds, seeds, salts, own, none, none, none, is_start, titles)

        if self._model.signals.passages is not None:
            is_start = self._are_starts(entries, places)
        if "name" in self.playlists.details.column_names:
            titles = texts.normalised(ids.whole(self.playlists.details["name"]).take(queries))
        distinct = entries.without_repeats()
        sequence, artists, albums = (
            Rows(distinct.offsets, numbers[distinct.items])
            for numbers in (self.numbers, *self._groups)
        )
        return Batch(seeds, seeds, salts, own, sequence, artists, albums, is_start, titles)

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

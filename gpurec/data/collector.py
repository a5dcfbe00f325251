"""Joins the parts of a long table into `Playlists`, wherever each playlist's rows lie."""

from operator import methodcaller

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec import limits
from gpurec.data import ids
from gpurec.data.parts import Part, best_rows, fullest_rows
from gpurec.data.playlists import PLAYLIST_COLUMNS, TRACK_COLUMNS, Playlists
from gpurec.data.rows import Array, Rows, offsets_of
from gpurec.data.spill import Spill
from gpurec.errors import InputError, counted, warn
from gpurec.resources import at_once, ordered_map

_LEAST_TRACKS_TO_FOLD = {False: 3_000_000, True: 500_000}  # by whether memory is to be spared


class Collector:
    """The parts' track tables are folded into one as they come, to bound memory."""

    def __init__(self, spill: bool = False, threads: int | None = None) -> None:
        self._threads = threads
        self._parts: list[Part] = []
        self._origins: list[tuple[str, str]] = []
        self._tracks_of: list[Array] = []
        """For each part that is folded, the number of each of its own tracks."""
        self._waiting = 0
        self._tracks = pa.table({"track_uri": pa.array([], pa.string())})
        self._precedence = np.empty(0, np.int64)
        self._numbers = np.empty(0, np.int32)
        """The number of each row of `_tracks`."""
        self._spill, self._least_to_fold = Spill(spill), _LEAST_TRACKS_TO_FOLD[spill]

    def add(self, part: Part, file: str = "", argument: str = "") -> None:
        """Take a part of `file`, which the user named, or which was found under `argument`."""
        if self._waiting > max(self._least_to_fold, 2 * len(self._tracks)):
            self._keep_tracks(self._fold())
        self._parts.append(part)
        self._origins.append((file, argument))
        part.owners, part.items = self._spill.keep(part.owners), self._spill.keep(part.items)
        part.positions = None if part.positions is None else self._spill.keep(part.positions)
        self._waiting += len(part.tracks)

    def finish(self, sorts_tracks: bool = True) -> Playlists:
        """The playlists in pid order, and the tracks in id order or else as they came."""
        from gpurec.data import grouping  # processes that only decode do without Numba

        best, (details, playlists) = at_once(self._threads, self._fold, self._join_details)
        parts = list(map(grouping.Numbered.of, self._parts, playlists, self._tracks_of))
        lengths, held = grouping.count(parts, len(details), int(best.sum()), self._threads)
        if lengths.max(initial=0) > limits.PLAYLIST_LENGTH:
            raise InputError(
                f"{self._origins[0][1]}: playlist {details['pid'][int(lengths.argmax())]} is over "
                f"the limit of {limits.PLAYLIST_LENGTH:,} tracks"
            )
        self._keep_tracks(best & held[self._numbers])
        if sorts_tracks:
            order = ids.order(ids.whole(self._tracks["track_uri"]))
            self._tracks = ids.rows_at(self._tracks, order, self._threads)
            self._numbers = self._numbers[order]
        numbers = np.zeros(len(held), np.int32)
        numbers[self._numbers] = np.arange(len(self._numbers))
        tracks = self._typed(self._tracks, "track_uri", TRACK_COLUMNS)

        entries = Rows(offsets_of(lengths), self._spill.empty(lengths.sum()))
        positions = self._spill.empty(len(entries.items) * any(len(p.positions) for p in parts))
        for part in self._parts:  # so that each is freed as soon as it is placed
            part.owners, part.items, part.positions = (np.empty(0, np.int32),) * 3
        in_order = grouping.place(parts, numbers, entries, positions, self._threads)
        return Playlists(details, tracks, entries, None if in_order else positions)

    def _fold(self) -> Array:
        """Appends the waiting parts' tracks, and marks the best row of each track."""
        waiting = self._parts[len(self._tracks_of) :]
        tables = [self._tracks, *(part.tracks for part in waiting)]
        tracks = pa.concat_tables(tables, promote_options="default")
        ranks = np.concatenate([self._precedence, *(part.precedence for part in waiting)])
        start = len(self._tracks)
        numbers = ids.numbers_only(tracks["track_uri"])
        count = numbers.max(initial=-1) + 1
        numbers = np.append(self._numbers, np.arange(start, count, dtype=np.int32))[numbers]
        for part in waiting:
            self._tracks_of.append(self._spill.keep(numbers[start : start + len(part.tracks)]))
            start += len(part.tracks)
            part.tracks, part.precedence = pa.table({}), np.empty(0, np.int64)
        best = np.zeros(len(tracks), bool)
        best[best_rows(numbers, count, ranks)] = True
        self._tracks, self._precedence, self._numbers, self._waiting = tracks, ranks, numbers, 0
        return best

    def _keep_tracks(self, kept: Array) -> None:
        keep = methodcaller("filter", pa.array(kept))
        columns = ordered_map(keep, self._tracks.columns, self._threads)
        self._tracks = pa.table(list(columns), self._tracks.column_names)
        self._precedence, self._numbers = self._precedence[kept], self._numbers[kept]

    def _join_details(self) -> tuple[pa.Table, list[Array]]:
        """A row for each playlist, and for each part the rows of its own playlists."""
        details = pa.concat_tables([p.details for p in self._parts], promote_options="default")
        pids, numbers = ids.number(details["pid"])
        numbers = ids.inverse(ids.order(pids))[numbers]
        starts = offsets_of(np.array([len(part.details) for part in self._parts]))
        kept = fullest_rows(details, numbers, len(pids))
        if len(details) > len(pids) and "name" in details.column_names:
            self._check_titles(details, kept[numbers], starts)
        joined = self._typed(details.take(kept), "pid", PLAYLIST_COLUMNS)
        return joined, np.split(numbers, starts[1:-1])

    def _check_titles(self, details: pa.Table, kept: Array, starts: Array) -> None:
        """A pid with two titles in two files is most likely two playlists."""
        differs = pc.not_equal(details["name"], details["name"].take(kept))
        clashes = pc.indices_nonzero(differs).to_numpy().astype(np.int64)
        if not len(clashes):
            return
        kept, origins = kept[clashes], np.array(self._origins)
        first, second = (origins[starts.searchsorted(at, "right") - 1] for at in (kept, clashes))
        for n in np.flatnonzero(first[:, 1] != second[:, 1])[:1]:
            one, other = (details["name"][int(at[n])].as_py() for at in (kept, clashes))
            raise InputError(
                f"pid {details['pid'][int(clashes[n])]} is {one!r} in {first[n, 0]} and {other!r} "
                f"in {second[n, 0]}; give different playlists different pids"
            )
        several = counted(len(np.unique(kept)), "pid")
        warn(f"merged {several} with more than one title, such as in {second[0, 0]}")

    def _typed(self, table: pa.Table, key: str, columns: dict[str, pa.DataType]) -> pa.Table:
        """Ids in the type that they came in, then the columns that hold anything."""
        keys = ids.whole(table[key])
        if not any(key in part.text_ids for part in self._parts):
            integers = ids.as_integers(keys)
            keys = keys if integers is None else integers
        present = [name for name in columns if name in table.column_names]
        filled = {name: table[name] for name in present if table[name].null_count < len(table)}
        return pa.table({key: keys, **filled})

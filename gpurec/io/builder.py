"""Joins the parts of a long table into `Playlists`, wherever each playlist's rows lie."""

from dataclasses import replace
from operator import methodcaller

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core import dictionaries, ids, limits
from gpurec.core.arrays import Array, offsets_of
from gpurec.core.entry_columns import ENTRY_COLUMNS, POSITION
from gpurec.core.errors import InputError, counted, warn
from gpurec.core.memory import release
from gpurec.core.playlists import PLAYLIST_COLUMNS, TRACK_COLUMNS, Playlists
from gpurec.core.resources import in_parallel, memory_budget, ordered_map
from gpurec.core.rows import Rows
from gpurec.core.summary import listed
from gpurec.io import attributes, variants
from gpurec.io.parts import Part, fullest_rows
from gpurec.io.spill import Spill

_LEAST_TRACKS_TO_FOLD = {False: 3_000_000, True: 500_000}  # by whether memory is to be spared
_SHARE_FOR_WAITING_TRACKS = 1 / 8  # of the memory budget


class PlaylistsBuilder:
    """The parts' track tables are folded into one as they come, to bound memory."""

    def __init__(
        self, spill: bool = False, threads: int | None = None, memory: int | str | None = None
    ) -> None:
        self._threads, self._memory = threads, memory
        self.track_bytes = 0
        """The size of the tracks' table at the last fold."""
        self._parts: list[Part] = []
        self._attributes: dict[str, None] = {}
        self._origins: list[tuple[str, str]] = []
        self._tracks_of: list[Array] = []
        """For each part that is folded, the number of each of its own tracks."""
        self._waiting = self._waiting_bytes = 0
        self._tracks = pa.table({"track_uri": pa.array([], pa.string())})
        """A row for each variant of a track, in order of arrival."""
        self._fingerprints = np.empty(0, np.uint64)
        self._id_numbers = np.empty(0, np.int32)
        self._spill, self._least_to_fold = Spill(spill), _LEAST_TRACKS_TO_FOLD[spill]

    def add(self, part: Part, file: str = "", argument: str = "") -> None:
        """Take a part of `file`, which the user named, or which was found under `argument`."""
        room = max(memory_budget(self._memory) * _SHARE_FOR_WAITING_TRACKS, self.track_bytes / 4)
        is_due = self._waiting > max(self._least_to_fold, 2 * len(self._tracks))
        if is_due or self._waiting_bytes > room:
            release(self._memory)
            firsts = self._fold()
            release(self._memory)
            self._keep_tracks(firsts)
            self.track_bytes = self._tracks.get_total_buffer_size()
        if part.fingerprints is None:
            part.fingerprints = variants.fingerprints(part.tracks)
        if own := [*attributes.names_in(part.details), *sorted(part.varying)]:
            names = dict(zip(own, dictionaries.respelled(own, self._attributes), strict=True))
            columns = [names.get(name, name) for name in part.details.column_names]
            part.details = part.details.rename_columns(columns)
            part.varying = frozenset(names[name] for name in part.varying)
            part.text_ids = frozenset(names.get(name, name) for name in part.text_ids)
            self._attributes |= dict.fromkeys(names.values())
        self._parts.append(part)
        self._origins.append((file, argument))
        part.owners, part.items = self._spill.keep(part.owners), self._spill.keep(part.items)
        part.entry_columns = {n: self._spill.keep(own) for n, own in part.entry_columns.items()}
        self._waiting += len(part.tracks)
        self._waiting_bytes += part.tracks.get_total_buffer_size()

    def finish(self, sorts_tracks: bool = True) -> Playlists:
        """The playlists in pid order, and the tracks in id order or else as they came."""
        from gpurec.io import grouping  # processes that only decode do without Numba

        firsts, (details, playlists) = in_parallel(self._threads, self._fold, self._join_details)
        parts = list(map(grouping.Numbered.of, self._parts, playlists, self._tracks_of))
        lengths, held = grouping.count(parts, len(details), len(firsts), self._threads)
        if lengths.max(initial=0) > limits.PLAYLIST_LENGTH:
            raise InputError(
                f"{self._origins[0][1]}: playlist {details['pid'][int(lengths.argmax())]} is over "
                f"the limit of {limits.PLAYLIST_LENGTH:,} tracks"
            )
        self._keep_tracks(firsts[held])
        release(self._memory)
        kept = np.flatnonzero(held)
        if sorts_tracks:
            order = ids.order(ids.contiguous(self._tracks["track_uri"]))
            self._tracks, kept = ids.rows_at(self._tracks, order, self._threads), kept[order]
            self._fingerprints = self._fingerprints[order]
            self._id_numbers = self._id_numbers[order]
        numbers = np.zeros(len(held), np.int32)
        numbers[kept] = np.arange(len(kept))

        entries = Rows(offsets_of(lengths), self._spill.empty(lengths.sum()))
        given = [part.entry_columns for part in self._parts]
        columns = {
            name: self._spill.empty(len(entries.items), column.dtype)
            for name, column in ENTRY_COLUMNS.items()
            if any(len(own.get(name, ())) for own in given)
        }
        for part in self._parts:  # so that each is freed as soon as it is placed
            part.owners = part.items = np.empty(0, np.int32)
            part.entry_columns = dict.fromkeys(part.entry_columns, part.items)
        in_order = grouping.counting_sort(parts, given, numbers, entries, columns, self._threads)
        joined = Playlists(details, self._tracks, entries, columns)
        joined = joined.without_positions() if in_order else joined
        self._check_positions(joined, playlists)
        joined = variants.merged(joined, self._id_numbers, self._fingerprints, self._spill)
        return replace(joined, tracks=self._typed(joined.tracks, "track_uri", TRACK_COLUMNS))

    def _fold(self) -> Array:
        """Append the waiting parts' tracks, and return the first row of each variant."""
        waiting = self._parts[len(self._tracks_of) :]
        start = len(self._tracks)
        tables = [self._tracks, *(part.tracks for part in waiting)]
        prints = [part.fingerprints for part in waiting if part.fingerprints is not None]
        self._tracks = pa.concat_tables(tables, promote_options="default")
        self._fingerprints = np.concatenate([self._fingerprints, *prints])
        self._id_numbers = ids.numbers_only(self._tracks["track_uri"])
        firsts, numbers = variants.number(self._id_numbers, self._fingerprints)
        for part in waiting:
            self._tracks_of.append(self._spill.keep(numbers[start : start + len(part.tracks)]))
            start += len(part.tracks)
            part.tracks, part.fingerprints = pa.table({}), None
        self._waiting = self._waiting_bytes = 0
        return firsts

    def _keep_tracks(self, rows: Array) -> None:
        kept = np.zeros(len(self._tracks), bool)
        kept[rows] = True
        keep = methodcaller("filter", pa.array(kept))
        names, columns, self._tracks = self._tracks.column_names, self._tracks.columns, None
        handed_over = (columns.pop(0) for _ in names)  # so that each is freed once it is copied
        self._tracks = pa.table(list(ordered_map(keep, handed_over, self._threads)), names)
        self._fingerprints, self._id_numbers = self._fingerprints[rows], self._id_numbers[rows]

    def _check_positions(self, joined: Playlists, playlists: list[Array]) -> None:
        """Refuse a pid that has the same `pos` in two files, since it names two playlists."""
        if joined.positions is None:
            return
        first_part = np.full(len(joined), -1, np.int32)
        is_in_several = np.zeros(len(joined), bool)
        files = ids.number(pa.array([file for file, _ in self._origins], pa.string()))[1]
        for number, (part, own) in enumerate(zip(self._parts, playlists, strict=True)):
            if POSITION in part.entry_columns:
                first_part[own[first_part[own] < 0]] = number
                is_in_several[own[files[first_part[own]] != files[number]]] = True
        start = 0
        for rows, span in joined.entries.pieces() if is_in_several.any() else ():
            owners, positions = rows.row_ids() + start, joined.positions[span]
            repeats = np.flatnonzero((np.diff(positions) == 0) & (np.diff(owners) == 0))
            for at in repeats[is_in_several[owners[repeats]]][:1]:
                holders = dict.fromkeys(
                    f"in {file}"
                    for (file, _), own in zip(self._origins, playlists, strict=True)
                    if owners[at] in own
                )
                raise InputError(
                    f"pid {joined.pids[owners[at]]} is {listed(holders)}, and its pos "
                    f"{positions[at]} repeats; leave out a file that repeats another, give "
                    "different playlists different pids, or ignore positions with --column pos="
                )
            start += rows.n_rows

    def _join_details(self) -> tuple[pa.Table, list[Array]]:
        """A row for each playlist, and for each part the rows of its own playlists."""
        standard = [p.details.drop_columns(attributes.names_in(p.details)) for p in self._parts]
        details = pa.concat_tables(standard, promote_options="default")
        pids, numbers = ids.number(details["pid"])
        numbers = ids.inverse(ids.order(pids))[numbers]
        starts = offsets_of(np.array([len(part.details) for part in self._parts]))
        kept = fullest_rows(details, numbers, len(pids))
        if len(details) > len(pids) and "name" in details.column_names:
            self._check_titles(details, kept[numbers], starts)
        joined = self._typed(details.take(kept), "pid", PLAYLIST_COLUMNS)
        for name, values in attributes.of_parts(self._parts, numbers, len(pids)).items():
            joined = joined.append_column(name, values)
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
        keys = ids.contiguous(table[key])
        if not any(key in part.text_ids for part in self._parts):
            integers = ids.as_integers(keys)
            keys = keys if integers is None else integers
        present = [name for name in columns if name in table.column_names]
        filled = {name: table[name] for name in present if table[name].null_count < len(table)}
        return pa.table({key: keys, **filled})

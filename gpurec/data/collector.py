"""Joins the parts of a long table into `Playlists`, wherever each playlist's rows lie."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec import limits
from gpurec.data import ids
from gpurec.data.parts import NO_POSITION, Part, best_rows, fullest_rows
from gpurec.data.playlists import PLAYLIST_COLUMNS, TRACK_COLUMNS, Playlists
from gpurec.data.rows import Array, Rows, offsets_of
from gpurec.data.spill import Spill
from gpurec.errors import InputError, counted, warn
from gpurec.resources import ordered_map

_LEAST_TRACKS_TO_FOLD = 1_000_000


class Collector:
    """The parts' track tables are folded into one as they come, to bound memory."""

    def __init__(self, spill: bool = False) -> None:
        self._parts: list[Part] = []
        self._origins: list[tuple[str, str]] = []
        self._folded = self._waiting = 0
        self._tracks = pa.table({"track_uri": pa.array([], pa.string())})
        self._precedence = np.empty(0, np.int64)
        self._spill = Spill(spill)

    def add(self, part: Part, file: str = "", argument: str = "") -> None:
        """Take a part of `file`, which the user named, or which was found under `argument`."""
        self._parts.append(part)
        self._origins.append((file, argument))
        part.owners, part.items = self._spill.keep(part.owners), self._spill.keep(part.items)
        part.positions = None if part.positions is None else self._spill.keep(part.positions)
        self._waiting += len(part.tracks)
        if self._waiting > max(_LEAST_TRACKS_TO_FOLD, 2 * len(self._tracks)):
            self._fold()

    def finish(self) -> Playlists:
        """The playlists in pid order, and the tracks in id order."""
        self._fold()
        details = self._join_details()
        held = np.zeros(len(self._tracks), bool)
        lengths = np.zeros(len(details), np.int64)
        for part in self._parts:
            held[part.items] = True
            np.add.at(lengths, part.owners, 1)
        if lengths.max(initial=0) > limits.PLAYLIST_LENGTH:
            raise InputError(
                f"{self._origins[0][1]}: playlist {details['pid'][int(lengths.argmax())]} is over "
                f"the limit of {limits.PLAYLIST_LENGTH:,} tracks"
            )
        kept = np.flatnonzero(held)
        order = kept[ids.order(ids.whole(self._tracks["track_uri"]).take(kept))]
        numbers = np.zeros(len(held), np.int32)
        numbers[order] = np.arange(len(order))
        tracks = self._typed(ids.rows_at(self._tracks, order), "track_uri", TRACK_COLUMNS)
        return Playlists(details, tracks, *self._group(offsets_of(lengths), numbers))

    def _fold(self) -> None:
        waiting = self._parts[self._folded :]
        if not waiting:
            return
        tables = [self._tracks, *(part.tracks for part in waiting)]
        tracks = pa.concat_tables(tables, promote_options="default")
        ranks = np.concatenate([self._precedence, *(part.precedence for part in waiting)])
        distinct, numbers = ids.number(tracks["track_uri"])
        start = len(self._tracks)
        for part in waiting:
            part.items = self._spill.keep(numbers[start : start + len(part.tracks)][part.items])
            start += len(part.tracks)
            part.tracks, part.precedence = pa.table({}), np.empty(0, np.int64)
        rows = best_rows(numbers, len(distinct), ranks)
        self._tracks = pa.table({"track_uri": distinct, **_take_in_pieces(tracks, rows)})
        self._precedence, self._folded, self._waiting = ranks[rows], len(self._parts), 0

    def _join_details(self) -> pa.Table:
        details = pa.concat_tables([p.details for p in self._parts], promote_options="default")
        pids, numbers = ids.number(details["pid"])
        numbers = ids.inverse(ids.order(pids))[numbers]
        starts = offsets_of(np.array([len(part.details) for part in self._parts]))
        for start, part in zip(starts, self._parts, strict=False):
            part.owners = self._spill.keep(numbers[start:][part.owners])
        kept = fullest_rows(details, numbers, len(pids))
        if len(details) > len(pids) and "name" in details.column_names:
            self._check_titles(details, kept[numbers], starts)
        return self._typed(details.take(kept), "pid", PLAYLIST_COLUMNS)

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

    def _group(self, offsets: Array, numbers: Array) -> tuple[Rows, Array | None]:
        """Entries by playlist, in order of `pos` and then of arrival."""
        entries, free = Rows(offsets, self._spill.empty(offsets[-1])), offsets[:-1].copy()
        has_positions = any(part.positions is not None for part in self._parts)
        positions = self._spill.empty(offsets[-1]) if has_positions else None
        for part in self._parts:
            places = _claim_places(part.owners, free)
            entries.items[places] = numbers[part.items]
            if positions is not None:
                positions[places] = NO_POSITION if part.positions is None else part.positions
            part.owners = part.items = np.empty(0, np.int32)
            part.positions = None
        if positions is None:
            return entries, None
        plain = [_sort_by_position(rows, positions[span]) for rows, span in entries.pieces()]
        return entries, None if all(plain) else positions

    def _typed(self, table: pa.Table, key: str, columns: dict[str, pa.DataType]) -> pa.Table:
        """Ids in the type that they came in, then the columns that hold anything."""
        keys = ids.whole(table[key])
        if not any(key in part.text_ids for part in self._parts):
            integers = ids.as_integers(keys)
            keys = keys if integers is None else integers
        present = [name for name in columns if name in table.column_names]
        filled = {name: table[name] for name in present if table[name].null_count < len(table)}
        return pa.table({key: keys, **filled})


def _take_in_pieces(tracks: pa.Table, rows: Array) -> dict[str, pa.ChunkedArray]:
    """These rows, less the ids. A plain `take` would first copy every chunk into one."""
    chosen = np.zeros(len(tracks), bool)
    chosen[rows] = True
    mask, places = pa.array(chosen), pa.array(np.cumsum(chosen)[rows] - 1)
    described = [name for name in tracks.column_names if name != "track_uri"]
    columns = ordered_map(lambda name: tracks[name].filter(mask).take(places), described)
    return dict(zip(described, columns, strict=True))


def _claim_places(owners: Array, free: Array) -> Array | slice:
    """The next free places of each row's playlist, which are then no longer free."""
    if not len(owners):
        return slice(0)
    is_sorted = not (owners[1:] < owners[:-1]).any()
    order = slice(None) if is_sorted else np.argsort(owners, kind="stable")
    rising = owners[order]
    starts = np.append(0, np.flatnonzero(rising[1:] != rising[:-1]) + 1)
    playlists, lengths = rising[starts], np.diff(starts, append=len(owners))
    shifts = free[playlists] - starts
    free[playlists] += lengths
    if is_sorted and (shifts == shifts[0]).all():
        return slice(shifts[0], shifts[0] + len(owners))
    places = np.empty(len(owners), np.int64)
    places[order] = np.repeat(shifts, lengths) + np.arange(len(owners))
    return places


def _sort_by_position(entries: Rows, positions: Array) -> bool:
    """Sorts both in place. True if each position is then just the entry's place in its row."""
    ordinals = entries.ordinals()
    if np.array_equal(positions, ordinals):
        return True
    if ((positions[1:] < positions[:-1]) & (ordinals[1:] > 0)).any():
        order = np.argsort((entries.owners().astype(np.int64) << 32) + positions, kind="stable")
        entries.items[:], positions[:] = entries.items[order], positions[order]
    np.copyto(positions, ordinals, "unsafe", where=positions == NO_POSITION)
    return bool(np.array_equal(positions, ordinals))

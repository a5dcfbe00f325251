"""Pieces of a long table become numbers, one by one, and are then joined into `Playlists`."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec import limits
from gpurec.data import ids
from gpurec.data.playlists import PLAYLIST_COLUMNS, TRACK_COLUMNS, Playlists
from gpurec.data.rows import Array, Rows, offsets_of
from gpurec.errors import InputError, counted, warn

NO_POSITION = np.iinfo(np.int32).max

_LEAST_TRACKS_TO_FOLD = 1_000_000


@dataclass
class Part:
    """Some rows of a long table, with numbers of its own for playlists and tracks."""

    details: pa.Table
    tracks: pa.Table
    precedence: Array
    """Where parts describe a track differently, the lowest value wins."""
    owners: Array
    items: Array
    positions: Array | None
    text_ids: frozenset[str] = frozenset()
    """The id columns that came as text, and so go back out as text."""
    skipped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of_playlists(cls, playlists: Playlists) -> "Part":
        typed = {"pid": playlists.pids, "track_uri": playlists.track_ids}
        tracks = playlists.tracks.set_column(0, "track_uri", ids.as_text(playlists.track_ids))
        return cls(
            playlists.details.set_column(0, "pid", ids.as_text(playlists.pids)),
            tracks,
            _gaps(tracks),
            playlists.entries.owners(),
            playlists.entries.items,
            playlists.positions,
            frozenset(name for name, column in typed.items() if pa.types.is_string(column.type)),
        )


def precedence(described: pa.Table, pids: pa.Array, owners: Array) -> Array:
    """Fuller rows first, then by a hash of the pid, so that the input's order has no say."""
    hashes = np.fromiter(map(zlib.crc32, pids.cast(pa.binary()).to_pylist()), np.int64, len(pids))
    return _gaps(described) + hashes[owners]


def _gaps(table: pa.Table) -> Array:
    gaps = np.full(len(table), len(TRACK_COLUMNS) - table.num_columns + 1, np.int64)
    for column in table.columns:
        if column.null_count:
            gaps += column.is_null().to_numpy()
    return gaps << 32


def fullest_rows(table: pa.Table, groups: Array, count: int) -> Array:
    return best_rows(groups, count, _gaps(table))


def best_rows(groups: Array, count: int, precedence: Array) -> Array:
    """For each group, its first row of lowest precedence."""
    lowest = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(lowest, groups, precedence)
    winners = np.flatnonzero(precedence == lowest[groups])[::-1]
    rows = np.zeros(count, np.int64)
    rows[groups[winners]] = winners
    return rows


class Collector:
    """Joins parts. Their track tables are folded into one as they come, to bound memory."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._origins: list[tuple[str, str]] = []
        self._folded = 0
        self._tracks = pa.table({"track_uri": pa.array([], pa.string())})
        self._precedence = np.empty(0, np.int64)

    def add(self, part: Part, file: str = "", argument: str = "") -> None:
        """Take a part of `file`, which the user named, or which was found under `argument`."""
        self._parts.append(part)
        self._origins.append((file, argument))
        waiting = sum(len(part.tracks) for part in self._parts[self._folded :])
        if waiting > max(_LEAST_TRACKS_TO_FOLD, 2 * len(self._tracks)):
            self._fold()

    def finish(self) -> Playlists:
        """The playlists in pid order, and the tracks in id order."""
        self._fold()
        details, owners = self._join_details()
        items = np.concatenate([part.items for part in self._parts])
        positions = self._join_positions()
        entries, positions = _group(owners, items, positions, len(details))
        if entries.lengths().max(initial=0) > limits.PLAYLIST_LENGTH:
            pid = details["pid"][int(entries.lengths().argmax())]
            raise InputError(
                f"{self._origins[0][1]}: playlist {pid} is over the limit of "
                f"{limits.PLAYLIST_LENGTH:,} tracks"
            )
        tracks = self._typed(self._tracks, "track_uri", TRACK_COLUMNS)
        playlists = Playlists(details, tracks, entries, positions)
        return playlists.renumbered(ids.order(playlists.track_ids)).compacted()

    def _fold(self) -> None:
        waiting = self._parts[self._folded :]
        tables = [self._tracks, *(part.tracks for part in waiting)]
        tracks = pa.concat_tables(tables, promote_options="default")
        ranks = np.concatenate([self._precedence, *(part.precedence for part in waiting)])
        distinct, numbers = ids.number(tracks["track_uri"])
        start = len(self._tracks)
        for part in waiting:
            part.items = numbers[start : start + len(part.tracks)][part.items]
            start += len(part.tracks)
            part.tracks, part.precedence = pa.table({}), np.empty(0, np.int64)
        rows = best_rows(numbers, len(distinct), ranks)
        self._tracks = _take_in_pieces(tracks, rows).add_column(0, "track_uri", distinct)
        self._precedence, self._folded = ranks[rows], len(self._parts)

    def _join_details(self) -> tuple[pa.Table, Array]:
        details = pa.concat_tables([p.details for p in self._parts], promote_options="default")
        pids, numbers = ids.number(details["pid"])
        order = ids.order(pids)
        numbers = ids.inverse(order)[numbers]
        starts = offsets_of(np.array([len(part.details) for part in self._parts]))
        owners = np.concatenate(
            [numbers[start:][part.owners] for start, part in zip(starts, self._parts, strict=False)]
        )
        joined = details.take(fullest_rows(details, numbers, len(pids)))
        if len(details) > len(pids) and "name" in details.column_names:
            self._check_titles(details, numbers, joined, starts)
        return self._typed(joined, "pid", PLAYLIST_COLUMNS), owners

    def _check_titles(
        self, details: pa.Table, numbers: Array, joined: pa.Table, starts: Array
    ) -> None:
        """A pid with two titles in two files is most likely two playlists."""
        differs = pc.not_equal(details["name"], joined["name"].take(numbers))
        clashes = pc.indices_nonzero(differs).to_numpy()
        if not len(clashes):
            return
        kept = fullest_rows(details, numbers, len(joined))[numbers[clashes]]
        origins = np.array(self._origins)
        first, second = (origins[starts.searchsorted(at, "right") - 1] for at in (kept, clashes))
        for n in np.flatnonzero(first[:, 1] != second[:, 1])[:1]:
            one, other = (details["name"][int(at[n])].as_py() for at in (kept, clashes))
            raise InputError(
                f"pid {details['pid'][int(clashes[n])]} is {one!r} in {first[n, 0]} and {other!r} "
                f"in {second[n, 0]}; give different playlists different pids"
            )
        several = counted(len(np.unique(numbers[clashes])), "pid")
        warn(f"merged {several} with more than one title, such as in {second[0, 0]}")

    def _join_positions(self) -> Array | None:
        if all(part.positions is None for part in self._parts):
            return None
        return np.concatenate(
            [
                np.full(len(p.items), NO_POSITION, np.int32) if p.positions is None else p.positions
                for p in self._parts
            ]
        )

    def _typed(self, table: pa.Table, key: str, columns: dict[str, pa.DataType]) -> pa.Table:
        """Ids in the type that they came in, then the columns that hold anything."""
        keys = ids.whole(table[key])
        if not any(key in part.text_ids for part in self._parts):
            integers = ids.as_integers(keys)
            keys = keys if integers is None else integers
        present = [name for name in columns if name in table.column_names]
        filled = {name: table[name] for name in present if table[name].null_count < len(table)}
        return pa.table({key: keys, **filled})


def _take_in_pieces(tracks: pa.Table, rows: Array) -> pa.Table:
    """These rows, less the ids. A plain `take` would first copy every chunk into one."""
    chosen = np.zeros(len(tracks), bool)
    chosen[rows] = True
    return tracks.filter(chosen).take(np.cumsum(chosen)[rows] - 1).drop_columns("track_uri")


def _group(
    owners: Array, items: Array, positions: Array | None, height: int
) -> tuple[Rows, Array | None]:
    """Entries by playlist, in order of `pos` and then of arrival."""
    if (owners[1:] < owners[:-1]).any():
        # SciPy's conversion is a stable counting sort.
        order = Rows(np.arange(len(owners) + 1), owners).transposed(height).items
        owners, items = owners[order], items[order]
        positions = None if positions is None else positions[order]
    offsets = owners.searchsorted(np.arange(height + 1, dtype=owners.dtype))
    if positions is None:
        return Rows(offsets, items), None

    if ((positions[1:] < positions[:-1]) & (owners[1:] == owners[:-1])).any():
        order = np.argsort((owners.astype(np.int64) << 32) + positions, kind="stable")
        items, positions = items[order], positions[order]
    entries = Rows(offsets, items)
    ordinals = entries.ordinals()
    np.copyto(positions, ordinals, "unsafe", where=positions == NO_POSITION)
    return entries, None if np.array_equal(positions, ordinals) else positions

"""Pieces of a long table become numbers one by one; a `Collector` then joins them."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gpurec.data import ids
from gpurec.data.playlists import TRACK_COLUMNS, Playlists
from gpurec.data.rows import Array

NO_POSITION = np.iinfo(np.int32).max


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
    runs: Array | None = None
    """Offsets of whole runs of rows. `owners` then has one for each run, or -1 to drop it."""

    @classmethod
    def of_playlists(cls, playlists: Playlists, kept: Array | None = None) -> "Part":
        """All the playlists, or those marked in `kept`."""
        typed = {"pid": playlists.pids, "track_uri": playlists.track_ids}
        tracks = playlists.tracks.set_column(0, "track_uri", ids.as_text(playlists.track_ids))
        details = playlists.details.set_column(0, "pid", ids.as_text(playlists.pids))
        kept = np.ones(len(playlists), bool) if kept is None else kept
        owners, (runs, items) = np.where(kept, np.cumsum(kept) - 1, ids.UNKNOWN), playlists.entries
        text_ids = frozenset(name for name, column in typed.items() if column.type == pa.string())
        described = details.filter(kept), tracks, _gaps(tracks)
        return cls(*described, owners, items, playlists.positions, text_ids, runs=runs)


def precedence(described: pa.Table, pids: pa.Array, owners: Array) -> Array:
    """Fuller rows first, then by a hash of the pid, so that the input's order has no say."""
    hashes = np.fromiter(map(zlib.crc32, pids.cast(pa.binary()).to_pylist()), np.int64, len(pids))
    return _gaps(described) + hashes[owners]


def _gaps(table: pa.Table) -> Array:
    gaps = np.full(len(table), len(TRACK_COLUMNS) - table.num_columns + 1, np.int8)
    for column in table.columns:
        if column.null_count:
            gaps += ids.whole(column).is_null().to_numpy(zero_copy_only=False)
    return gaps.astype(np.int64) << 32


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

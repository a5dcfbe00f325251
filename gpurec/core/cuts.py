"""Cuts playlists into the seeds that a query shows and the tracks that it hides."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core.arrays import Array
from gpurec.core.jit import kernel, read_only, row_range
from gpurec.core.playlists import Playlists
from gpurec.core.rows import Rows


def distinct_lengths(playlists: Playlists) -> Array:
    """Return the number of distinct tracks in each playlist."""
    offsets, items = playlists.entries
    lengths = np.zeros(len(playlists), np.int64)
    last_rows = np.full(len(playlists.tracks), -1, np.int32)
    _count_distinct(Rows(read_only(offsets), read_only(items)), last_rows, lengths)
    return lengths


@kernel
def _count_distinct(rows: Rows, last_rows: Array, lengths: Array) -> None:
    for row in range(len(lengths)):
        for entry in row_range(rows, row):
            item = np.uint32(rows.items[entry])
            lengths[row] += last_rows[item] != row
            last_rows[item] = row


def cut(
    playlists: Playlists, seeds: Array, in_order: Array, titled: Array, rng: np.random.Generator
) -> tuple[Playlists, Playlists]:
    """Return queries and answers. A query shows `seeds` tracks: the first, or a random choice.

    Repeated tracks are dropped beforehand, so that no track is both a seed and an answer.
    """
    entries = playlists.entries
    first = entries.first_occurrences()
    distinct = entries.where(first)
    row_ids, positions = distinct.row_ids(), distinct.positions_in_row()
    draws = np.where(in_order[row_ids], positions / (positions + 1), rng.random(len(row_ids)))
    shown = np.empty(len(row_ids), bool)
    shown[np.lexsort((draws, row_ids))] = positions < seeds[row_ids]

    # Positions are counted without repeats, so that a prefix has no gaps.
    deduplicated = playlists.where(first).without_positions()
    details = playlists.details.select(["pid"])
    if "name" in playlists.details.column_names:
        names = pc.if_else(pa.array(titled), playlists.details["name"], None)
        details = details.append_column("name", names)
    return replace(deduplicated, details=details).where(shown), deduplicated.where(~shown)

"""Computes products on a CPU, at only the columns that each query has chosen."""

from typing import NamedTuple

import numpy as np

from gpurec.core.arrays import Array
from gpurec.core.jit import between, kernel, prefetch, prefetch_row, subroutine
from gpurec.core.rows import Rows
from gpurec.kernels.arithmetic import dot
from gpurec.kernels.structures import CHANNELS

_SPARE_SLOTS = 8  # columns that were not chosen add to these, which avoids a branch
_AHEAD = 6
_RUN = 256


class Scratch(NamedTuple):
    """Holds a thread's arrays. `slots` and `totals` are all zeros between queries."""

    slots: Array
    """This maps each chosen column to its slot."""
    totals: Array
    """Each slot has a total for each channel."""
    run: Array
    """These are the slots of a run of a row's items."""

    @classmethod
    def allocate(cls, width: int) -> "Scratch":
        totals = np.zeros(2**16 * CHANNELS, np.int64)
        return cls(np.zeros(width, np.uint16), totals, np.empty(_RUN, np.uint16))


@kernel
def sums_at(
    matrix: Rows, rows: Array, weights: Array, items: Array, scratch: Scratch, sums: Array
) -> None:
    """Sum `weights[q, n, c]` into `sums[q, m, c]` over the `rows[q, n]` that hold `items[q, m]`."""
    slots, totals, _ = scratch
    for query in range(len(items)):
        for slot, item in enumerate(items[query]):
            if item >= 0:
                slots[item] = slot + _SPARE_SLOTS
        _add_to_slots(matrix, rows[query], weights[query], scratch)
        for slot, item in enumerate(items[query]):
            first = np.uint64(slots[item]) * np.uint64(CHANNELS)
            for channel in between(0, CHANNELS):
                sums[query, slot, channel] = totals[first + channel] if item >= 0 else 0
        for item in items[query]:
            slots[item] = 0
        for position in between(0, (items.shape[1] + _SPARE_SLOTS) * CHANNELS):
            totals[position] = 0


@subroutine
def _add_to_slots(matrix: Rows, rows: Array, weights: Array, scratch: Scratch) -> None:
    """Look up a run of slots before adding to any, so that the look-ups' cache misses overlap."""
    (slots, totals, run), last = scratch, len(rows) - 1
    for i in range(len(rows)):
        prefetch(matrix.offsets, rows[min(i + 2 * _AHEAD, last)])
        prefetch_row(matrix, rows[min(i + _AHEAD, last)])
        if rows[i] < 0:
            continue
        amounts = (weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3])
        end = matrix.offsets[rows[i] + 1]
        for start in range(matrix.offsets[rows[i]], end, _RUN):
            positions = between(0, min(_RUN, end - start))
            for position in positions:
                run[position] = slots[np.uint32(matrix.items[np.uint64(start) + position])]
            for position in positions:
                slot = max(np.uint64(run[position]), position & np.uint64(_SPARE_SLOTS - 1))
                for channel in range(CHANNELS):
                    totals[slot * np.uint64(CHANNELS) + np.uint64(channel)] += amounts[channel]


@kernel
def dots(vectors: Array, queries: Array, items: Array, found: Array) -> None:
    """Set `found[q, m] = queries[q] @ vectors[items[q, m]]`."""
    last = items.shape[1] - 1
    for query in range(len(items)):
        for i in range(last + 1):
            upcoming = np.int64(items[query, min(i + _AHEAD, last)]) * vectors.shape[1]
            for line in range(0, vectors.shape[1], 64):
                prefetch(vectors, upcoming + line)
            found[query, i] = dot(queries[query], vectors[items[query, i]])

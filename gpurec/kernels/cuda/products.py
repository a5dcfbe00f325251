"""Sparse rows times a matrix on a GPU, for the k best columns or for chosen ones."""

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.jit import Int
from gpurec.kernels.arithmetic import dot, key_of, value_of
from gpurec.kernels.cuda.jit import LANES, TEAMS, THREADS, cuda, kernel, step
from gpurec.kernels.cuda.selection import (
    COUNT,
    SHARED_WORDS,
    next_turn,
    select,
    set_excluded,
    take_count,
)
from gpurec.kernels.structures import CHANNELS, Term

_FEW_ROWS = 4 * TEAMS


# A fixed pool of blocks, each of which takes the next query until none is left.
@kernel
def top(
    terms: tuple[Term, ...],
    scales: Array,
    units: Array,
    excluded: Rows,
    counter: Array,
    all_sums: Array,
    all_keys: Array,
    found: Array,
) -> None:
    """The k best of `sum(terms) * scales * units`. A block's sums are zeros between queries."""
    shared = cuda.shared.array(SHARED_WORDS, np.int32)
    sums, keys = all_sums[cuda.blockIdx.x], all_keys[cuda.blockIdx.x]
    query = next_turn(counter, shared)
    while query < len(found):
        for term in terms:
            _add_term(term, query, sums, keys, shared)
        touched = take_count(shared)
        set_excluded(excluded, query, sums, 0)
        for place in range(cuda.threadIdx.x, touched, THREADS):
            item = keys[place]
            keys[place] = key_of(sums[item], scales[item], units[query], item)
            sums[item] = 0
        select(keys, touched, found[query], shared)
        query = next_turn(counter, shared)


@step
def _add_term(term: Term, query: Int, sums: Array, touched: Array, shared: Array) -> None:
    """A team of lanes to a row; but where a query has few rows, the whole block to each."""
    first, end = term.rows.offsets[query], term.rows.offsets[query + 1]
    teams = 1 if end - first < _FEW_ROWS else TEAMS
    lanes = THREADS // teams
    for place in range(first + cuda.threadIdx.x // lanes, end, teams):
        weight, row = term.weights[place], term.rows.items[place]
        if weight == 0:
            continue
        start = term.matrix.offsets[row] + cuda.threadIdx.x % lanes
        for entry in range(start, term.matrix.offsets[row + 1], lanes):
            item = term.matrix.items[entry]
            if cuda.atomic.add(sums, item, weight * value_of(term.values, entry)) == 0:
                touched[cuda.atomic.add(shared, COUNT, 1)] = item


# A block to a query at a time; a team of lanes to each of its rows.
@kernel
def sums_at(
    matrix: Rows, rows: Array, weights: Array, items: Array, all_slots: Array, sums: Array
) -> None:
    """`sums[q, m, c]` adds `weights[q, n, c]` over the `rows[q, n]` that hold `items[q, m]`."""
    slots, wanted = all_slots[cuda.blockIdx.x], items.shape[1]
    for query in range(cuda.blockIdx.x, len(items), cuda.gridDim.x):
        # Where an item is asked for twice, whichever slot is written last serves both.
        for slot in range(cuda.threadIdx.x, wanted, THREADS):
            if items[query, slot] >= 0:
                slots[items[query, slot]] = slot + 1
        cuda.syncthreads()
        _add_to_slots(matrix, rows[query], weights[query], slots, sums[query])
        cuda.syncthreads()
        for slot in range(cuda.threadIdx.x, wanted, THREADS):
            served_by = np.int64(slots[max(items[query, slot], 0)]) - 1
            if items[query, slot] >= 0 and served_by != slot:
                for channel in range(CHANNELS):
                    sums[query, slot, channel] = sums[query, served_by, channel]
        cuda.syncthreads()
        for slot in range(cuda.threadIdx.x, wanted, THREADS):
            slots[max(items[query, slot], 0)] = 0
        cuda.syncthreads()


@step
def _add_to_slots(matrix: Rows, rows: Array, weights: Array, slots: Array, sums: Array) -> None:
    for place in range(cuda.threadIdx.x // LANES, len(rows), TEAMS):
        row = rows[place]
        if row < 0:
            continue
        start = matrix.offsets[row] + cuda.threadIdx.x % LANES
        for entry in range(start, matrix.offsets[row + 1], LANES):
            slot = np.int64(slots[matrix.items[entry]]) - 1
            if slot >= 0:
                for channel in range(CHANNELS):
                    cuda.atomic.add(sums, (slot, channel), weights[place, channel])


# A block to a query, and a thread to each of its items.
@kernel
def dots(vectors: Array, queries: Array, items: Array, found: Array) -> None:
    query = cuda.blockIdx.x
    for place in range(cuda.threadIdx.x, items.shape[1], THREADS):
        found[query, place] = dot(queries[query], vectors[items[query, place]])

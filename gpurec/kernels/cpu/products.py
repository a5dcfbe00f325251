"""Sparse rows times a matrix on a CPU, for the k best columns or for chosen ones."""

from typing import NamedTuple

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.jit import Int, inlined, kernel, places_in, prefetch, step
from gpurec.kernels.arithmetic import dot, value_of
from gpurec.kernels.cpu import selection
from gpurec.kernels.structures import CHANNELS, Term

SPARE_SLOTS = 8
"""Items that nobody asked for add to these in turn, which needs no branch."""

_AHEAD = 6
_SCANNED_PER_LISTED = 4


class Scratch(NamedTuple):
    sums: Array
    """All zeros between queries."""
    touched: Array
    best: Array


@kernel
def top(
    terms: tuple[Term, ...],
    scales: Array,
    units: Array,
    excluded: Rows,
    first: Int,
    end: Int,
    scratch: Scratch,
    keys: Array,
) -> None:
    """The k best of `sum(terms) * scales * units` for the queries from `first` to `end`.

    Low numbers are the popular ones, and are scanned. Of the rest, those touched are listed.
    """
    sums, k = scratch.sums, keys.shape[1]
    for query in range(first, end):
        additions, unit = 0, units[query]
        for term in terms:
            additions += _count_additions(term, query)
        scanned = additions // _SCANNED_PER_LISTED
        scanned = len(sums) if additions * _SCANNED_PER_LISTED > len(sums) else scanned
        touched = 0
        for term in terms:
            touched = _add_term(term, query, scanned, touched, scratch)
        for place in places_in(excluded, query):
            sums[excluded.items[place]] = 0

        listed = scratch.touched[:touched]
        size, _ = selection.take_sums(sums, scanned, listed, scales, unit, scratch.best, k)
        selection.emit(scratch.best, size, keys[query])


@step
def _count_additions(term: Term, query: Int) -> Int:
    additions = 0
    for place in places_in(term.rows, query):
        if term.weights[place]:
            row = np.uint32(term.rows.items[place])
            additions += term.matrix.offsets[row + 1] - term.matrix.offsets[row]
    return additions


@step
def _add_term(term: Term, query: Int, scanned: Int, touched: Int, scratch: Scratch) -> Int:
    matrix, sums, count = term.matrix, scratch.sums, np.uint64(touched)
    last = term.rows.offsets[query + 1] - 1
    for place in range(term.rows.offsets[query], last + 1):
        _prefetch_row(matrix, term.rows.items[min(place + _AHEAD, last)])
        weight, row = term.weights[place], term.rows.items[place]
        if weight == 0:
            continue
        if scanned == len(sums):
            for entry in places_in(matrix, row):
                sums[np.uint32(matrix.items[entry])] += weight * value_of(term.values, entry)
            continue
        for entry in places_in(matrix, row):
            item = np.uint32(matrix.items[entry])
            before = sums[item]
            sums[item] = before + weight * value_of(term.values, entry)
            scratch.touched[count] = item
            count += np.uint64((before == 0) & (item >= scanned))
    return np.int64(count)


@inlined
def _prefetch_row(matrix: Rows, row: Int) -> None:
    start = matrix.offsets[max(row, 0)]
    for line in range(6):
        prefetch(matrix.items, start + 16 * line)


@kernel
def sums_at(
    matrix: Rows,
    rows: Array,
    weights: Array,
    items: Array,
    slots: Array,
    totals: Array,
    sums: Array,
) -> None:
    """`sums[q, m, c]` adds `weights[q, n, c]` over the `rows[q, n]` that hold `items[q, m]`."""
    for query in range(len(items)):
        for slot, item in enumerate(items[query]):
            if item >= 0:
                slots[item] = slot + SPARE_SLOTS
        _add_to_slots(matrix, rows[query], weights[query], slots, totals)
        for slot, item in enumerate(items[query]):
            for channel in range(CHANNELS):
                sums[query, slot, channel] = totals[slots[item], channel] if item >= 0 else 0
        for item in items[query]:
            slots[item] = 0
        totals[:] = 0


@step
def _add_to_slots(matrix: Rows, rows: Array, weights: Array, slots: Array, totals: Array) -> None:
    last = len(rows) - 1
    for place in range(len(rows)):
        prefetch(matrix.offsets, rows[min(place + 2 * _AHEAD, last)])
        _prefetch_row(matrix, rows[min(place + _AHEAD, last)])
        if rows[place] < 0:
            continue
        amounts = (weights[place, 0], weights[place, 1], weights[place, 2], weights[place, 3])
        for entry in places_in(matrix, rows[place]):
            spare = entry & np.uint64(SPARE_SLOTS - 1)
            slot = max(np.uint64(slots[np.uint32(matrix.items[entry])]), spare)
            for channel in range(CHANNELS):
                totals[slot, channel] += amounts[channel]


@kernel
def dots(vectors: Array, queries: Array, items: Array, found: Array) -> None:
    last = items.shape[1] - 1
    for query in range(len(items)):
        for place in range(last + 1):
            coming = np.int64(items[query, min(place + _AHEAD, last)]) * vectors.shape[1]
            for line in range(0, vectors.shape[1], 64):
                prefetch(vectors, coming + line)
            found[query, place] = dot(queries[query], vectors[items[query, place]])

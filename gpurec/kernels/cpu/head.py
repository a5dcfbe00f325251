"""Scores cosine's head, the most popular tracks, from co-occurrence counts on a CPU."""

from typing import NamedTuple

import numpy as np

from gpurec.core.arrays import Array
from gpurec.core.jit import Int, between, inlined, kernel, prefetch, row_range, subroutine, word_at
from gpurec.core.rows import Rows
from gpurec.kernels.arithmetic import weight_of
from gpurec.kernels.structures import Index, Queries

_AHEAD = 8
_RUN = 256
_LOW_BITS = 255


class Counts(NamedTuple):
    """Holds exact counts `c_ij` between the seeds that a batch uses most and the head.

    Summing rows is bound by memory, and few counts pass 255, so a count takes one byte.
    """

    row_of: Array
    """This maps a track to its row, or to -1 if it has none."""
    low: Array
    """This matrix has the low 8 bits of every count."""
    high: Rows
    """A row lists the columns whose count exceeds 255."""
    rest: Array
    """Each item of `high` has its count less the low 8 bits here, as uint32."""


@kernel
def split_rows(rows: Rows, width: Int, eligible: Array, head: Rows, tail: Rows) -> None:
    """Copy tracks below `width` to `head`, and the eligible others to `tail`.

    An empty `eligible` allows all tracks.
    """
    in_head = in_tail = 0
    for row in range(len(rows.offsets) - 1):
        for entry in row_range(rows, row):
            track = np.uint32(rows.items[entry])
            if track < width:
                head.items[np.uint64(in_head)] = track
                in_head += 1
            else:
                tail.items[np.uint64(in_tail)] = track
                in_tail += len(eligible) == 0 or eligible[track]
        head.offsets[row + 1], tail.offsets[row + 1] = in_head, in_tail


@kernel
def count_rows(
    index: Index, head: Rows, seeds: Array, carries: Array, low: Array, high: Rows, rest: Array
) -> None:
    """Fill in the rows of `Counts` for these seeds. `carries` is all zeros before and after."""
    size = 0
    for row in range(len(seeds)):
        _count_row(index, head, seeds[row], low[row], carries)
        for start in range(0, len(carries), _RUN):
            end, any_high = min(start + _RUN, len(carries)), np.uint32(0)
            for track in between(start, end):
                any_high |= carries[track]
            for track in range(start, end if any_high else start):
                high.items[size], rest[size], carries[track] = track, carries[track], 0
                size += rest[size] > 0
        high.offsets[row + 1] = size


@subroutine
def _count_row(index: Index, head: Rows, seed: Int, low: Array, carries: Array) -> None:
    """Count in bytes, which stay in cache, and put what overflows them in `carries`."""
    for track in between(0, len(low)):
        low[track] = 0
    for position in _start_walk(index, head, seed):
        playlist = _walk_to(index, head, seed, position)
        amount = weight_of(index.playlist_weights, playlist)
        start, end = head.offsets[playlist], head.offsets[playlist + 1]
        words_end = end - (end - start) % 4
        # On some processors a load waits for earlier stores, so four tracks are loaded as one.
        for entry in range(start, words_end, 4):
            word = word_at(head.items, entry)
            for shift in (0, 16, 32, 48):
                _add_with_carry(low, carries, np.uint16(word >> np.uint64(shift)), amount)
        for entry in between(words_end, end):
            _add_with_carry(low, carries, head.items[entry], amount)


@inlined
def _add_with_carry(low: Array, carries: Array, track: Int, amount: Int) -> None:
    low[track] = total = low[track] + amount
    if total > _LOW_BITS:
        carries[track] += total & ~_LOW_BITS


@subroutine
def sum_head(
    index: Index, head: Rows, counts: Counts, queries: Queries, query: Int, sums: Array
) -> None:
    """Add `weight_i * c_ij` to `sums[j]` for each of the query's seeds `i`."""
    pending = 0
    a = b = c = d = (np.int32(0), np.uint32(0))
    for position in row_range(queries.seeds, query):
        seed, weight = queries.seeds.items[position], queries.weights[position]
        row = counts.row_of[seed]
        if row < 0:
            _add_playlists_of(index, head, seed, np.int64(weight), sums)
            continue
        for entry in row_range(counts.high, row):
            sums[np.uint32(counts.high.items[entry])] += np.int64(weight * counts.rest[entry])
        a, b, c, d = (row, weight), a, b, c
        pending += 1
        if pending == 4:
            _add_four_rows(sums, counts.low, a, b, c, d)
            pending = 0
    if pending:
        padding = (a[0], np.uint32(0))
        b, c = b if pending > 1 else padding, c if pending > 2 else padding
        _add_four_rows(sums, counts.low, a, b, c, padding)


@subroutine
def _add_playlists_of(index: Index, head: Rows, seed: Int, weight: Int, sums: Array) -> None:
    """Add `weight * c_ij` to `sums[j]`, by walking the playlists of seed `i`."""
    for position in _start_walk(index, head, seed):
        playlist = _walk_to(index, head, seed, position)
        amount = weight * weight_of(index.playlist_weights, playlist)
        for entry in row_range(head, playlist):
            sums[head.items[entry]] += amount


@inlined
def _start_walk(index: Index, head: Rows, seed: Int) -> range:
    """Prefetch the seed's first playlists, and return the positions of all of them."""
    offsets, playlists = index.playlists_of
    first, end = offsets[seed], offsets[seed + 1]
    for position in between(first, min(first + 2 * _AHEAD, end)):
        prefetch(head.offsets, playlists[position])
    for position in between(first, min(first + _AHEAD, end)):
        _prefetch_row(head, np.uint32(playlists[position]))
    return range(first, end)


@inlined
def _walk_to(index: Index, head: Rows, seed: Int, position: Int) -> Int:
    """Return the seed's playlist at this position, and prefetch later ones."""
    offsets, playlists = index.playlists_of
    last = offsets[seed + 1] - 1
    prefetch(head.offsets, playlists[min(position + 2 * _AHEAD, last)])
    if position + _AHEAD <= last:
        _prefetch_row(head, np.uint32(playlists[position + _AHEAD]))
    return np.uint32(playlists[position])


@inlined
def _prefetch_row(head: Rows, playlist: Int) -> None:
    """Prefetch a playlist's head. A varying number of cache lines would be mispredicted."""
    for line in range(4):
        prefetch(head.items, head.offsets[playlist] + 32 * line)
    prefetch(head.items, head.offsets[playlist + 1] - 1)


_WeightedRow = tuple[np.int32, np.uint32]


@subroutine
def _add_four_rows(
    sums: Array, block: Array, a: _WeightedRow, b: _WeightedRow, c: _WeightedRow, d: _WeightedRow
) -> None:
    """Add four weighted rows at once, so that `sums` is read and written a quarter as often."""
    row_a, row_b, row_c, row_d = block[a[0]], block[b[0]], block[c[0]], block[d[0]]
    for j in between(0, len(sums)):
        sums[j] += np.int64(a[1] * row_a[j] + b[1] * row_b[j] + c[1] * row_c[j] + d[1] * row_d[j])

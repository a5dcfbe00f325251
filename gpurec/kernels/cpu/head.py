"""The head on a CPU: cutting it off, counting its block, and summing a query's rows."""

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.kernels.arithmetic import weight_of
from gpurec.kernels.cpu.jit import between, inlined, kernel, places_in, prefetch, step
from gpurec.kernels.structures import Counts, Index, Queries

_AHEAD = 8


@kernel
def split_rows(rows: Rows, width: int, eligible: Array, head: Rows, tail: Rows) -> None:
    """Copy tracks below `width` to `head`, and eligible others to `tail`; empty allows all."""
    in_head = in_tail = 0
    for row in range(len(rows.offsets) - 1):
        for place in places_in(rows, row):
            track = np.uint32(rows.items[place])
            if track < width:
                head.items[np.uint64(in_head)] = track
                in_head += 1
            else:
                tail.items[np.uint64(in_tail)] = track
                in_tail += len(eligible) == 0 or eligible[track]
        head.offsets[row + 1], tail.offsets[row + 1] = in_head, in_tail


@kernel
def count_rows(index: Index, head: Rows, seeds: Array, block: Array) -> None:
    """`block[r, j] += c_ij` for `i = seeds[r]`."""
    for row in range(len(seeds)):
        _add_playlists_of(index, head, seeds[row], 1, block[row])


@step
def sum_head(
    index: Index, head: Rows, counts: Counts, queries: Queries, query: int, sums: Array
) -> None:
    """`sums[j] += sum(weight_i * c_ij)` over the query's seeds."""
    waiting = 0
    a = b = c = d = (0, np.uint32(0))
    for place in places_in(queries.seeds, query):
        seed, weight = queries.seeds.items[place], queries.weights[place]
        row = counts.row_of[seed]
        if row < 0:
            _add_playlists_of(index, head, seed, np.int64(weight), sums)
        elif row < len(counts.wide):
            for track in between(0, len(sums)):
                sums[track] += np.int64(weight * counts.wide[row, track])
        else:
            a, b, c, d = (row - len(counts.wide), weight), a, b, c
            waiting += 1
            if waiting == 4:
                _add_four_rows(sums, counts.narrow, a, b, c, d)
                waiting = 0
    if waiting:
        idle = (a[0], np.uint32(0))
        b, c = b if waiting > 1 else idle, c if waiting > 2 else idle
        _add_four_rows(sums, counts.narrow, a, b, c, idle)


@step
def _add_playlists_of(index: Index, head: Rows, seed: int, weight: int, sums: Array) -> None:
    """`sums[j] += weight * c_ij`, by walking the playlists of seed `i`."""
    playlists = index.playlists_of.items
    first, last = index.playlists_of.offsets[seed], index.playlists_of.offsets[seed + 1] - 1
    for place in range(first - 2 * _AHEAD, last + 1):
        prefetch(head.offsets, playlists[min(place + 2 * _AHEAD, last)])
        if first <= place + _AHEAD <= last:
            _prefetch_row(head, np.uint32(playlists[place + _AHEAD]))
        if place >= first:
            playlist = np.uint32(playlists[place])
            amount = weight * weight_of(index.playlist_weights, playlist)
            for entry in places_in(head, playlist):
                sums[head.items[entry]] += amount


@inlined
def _prefetch_row(head: Rows, playlist: int) -> None:
    """A fixed number of cache lines, since a loop of varying length would be mispredicted."""
    for line in range(4):
        prefetch(head.items, head.offsets[playlist] + 32 * line)
    prefetch(head.items, head.offsets[playlist + 1] - 1)


_WeightedRow = tuple[int, np.uint32]


@step
def _add_four_rows(
    sums: Array, block: Array, a: _WeightedRow, b: _WeightedRow, c: _WeightedRow, d: _WeightedRow
) -> None:
    """Four streams keep the memory busy, and `sums` is read and written a quarter as often."""
    row_a, row_b, row_c, row_d = block[a[0]], block[b[0]], block[c[0]], block[d[0]]
    for j in between(0, len(sums)):
        sums[j] += np.int64(a[1] * row_a[j] + b[1] * row_b[j] + c[1] * row_c[j] + d[1] * row_d[j])

"""Exact top-k mean cosine on a GPU: the CPU's algorithm, with a block of threads to a query."""

from typing import NamedTuple

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.jit import Int
from gpurec.kernels.arithmetic import (
    FULL_MARKS,
    bound_terms,
    key_of,
    light_limit,
    marks_of,
    threshold_of,
    weight_of,
)
from gpurec.kernels.cuda.jit import LANES, TEAMS, THREADS, cuda, kernel, step
from gpurec.kernels.cuda.selection import (
    COUNT,
    SHARED_WORDS,
    next_turn,
    select,
    set_excluded,
    take_count,
)
from gpurec.kernels.structures import Index, Queries, Real, Split


class Counts(NamedTuple):
    """Exact counts `c_ij` between the seeds that a batch uses most and the head."""

    row_of: Array
    """Each track's row, or -1 where it has none."""
    block: Array
    """uint32, the narrowest integer with an atomic addition."""


class Scratch(NamedTuple):
    """A row for each block. `weights` and `marks` are all zeros between queries."""

    weights: Array
    marks: Array
    heavy: Array
    keys: Array
    """The head's k best, and then the candidates."""


# A block to a row of counts; a team of lanes to each of the seed's playlists.
@kernel
def count_rows(index: Index, head: Rows, seeds: Array, block: Array) -> None:
    """`block[r, j] += c_ij` for `i = seeds[r]`."""
    _add_playlists_of(index, head, seeds[cuda.blockIdx.x], 1, block[cuda.blockIdx.x])


# A fixed pool of blocks, each of which takes the next query of `order` until none is left.
@kernel
def score_head(
    index: Index,
    split: Split,
    counts: Counts,
    queries: Queries,
    order: Array,
    counter: Array,
    all_sums: Array,
    floors: Array,
    found: Array,
) -> None:
    """The k best of `b_j * sum(weight_i * c_ij)` in the head, and the floor that they set."""
    shared = cuda.shared.array(SHARED_WORDS, np.int32)
    sums, turn = all_sums[cuda.blockIdx.x], next_turn(counter, shared)
    while turn < len(order):
        query = order[turn]
        _sum_head(index, split.head, counts, queries, query, sums)
        set_excluded(queries.excluded, query, sums, 0)
        for track in range(cuda.threadIdx.x, len(sums), THREADS):
            sums[track] = key_of(sums[track], split.scales[track], queries.units[query], track)
        floors[query] = select(sums, len(sums), found[query], shared)
        turn = next_turn(counter, shared)


# Likewise. It is a kernel of its own, since one for both would run out of registers.
@kernel
def score_tail(
    index: Index,
    split: Split,
    width: Int,
    queries: Queries,
    order: Array,
    counter: Array,
    scratch: Scratch,
    floors: Array,
    found: Array,
) -> None:
    """Lets in the tail tracks whose `b_j * sum(u_p * w_p for p holding j)` passes the floor."""
    shared = cuda.shared.array(SHARED_WORDS, np.int32)
    block, k = cuda.blockIdx.x, found.shape[1]
    weights, marks = scratch.weights[block], scratch.marks[block]
    heavy, keys = scratch.heavy[block], scratch.keys[block]
    turn = next_turn(counter, shared)
    while turn < len(order):
        query = order[turn]
        allowance, gain = bound_terms(threshold_of(floors[query], queries.units[query]))
        light = light_limit(allowance, split.bucket_norms, width)
        # A track that starts with full marks never reaches them, and so is no candidate.
        set_excluded(queries.excluded, query, marks, FULL_MARKS)
        _weigh_playlists(index, queries, query, light, weights, heavy, shared)
        playlists = heavy[: take_count(shared)]
        _mark_tail(index, split, playlists, weights, allowance, gain, marks, keys[k:], shared)
        size = k + take_count(shared)
        _score_candidates(index, weights, queries.units[query], found[query], keys, size)
        select(keys, size, found[query], shared)

        _clear_marks(split, playlists, weights, allowance, marks)
        set_excluded(queries.excluded, query, marks, 0)
        _clear_weights(index, queries.seeds, query, weights)
        turn = next_turn(counter, shared)


@step
def _add_playlists_of(index: Index, head: Rows, seed: Int, weight: Int, sums: Array) -> None:
    team, lane = cuda.threadIdx.x // LANES, cuda.threadIdx.x % LANES
    offsets = index.playlists_of.offsets
    for place in range(offsets[seed] + team, offsets[seed + 1], TEAMS):
        playlist = index.playlists_of.items[place]
        amount = weight * weight_of(index.playlist_weights, playlist)
        for entry in range(head.offsets[playlist] + lane, head.offsets[playlist + 1], LANES):
            cuda.atomic.add(sums, head.items[entry], amount)


@step
def _sum_head(
    index: Index, head: Rows, counts: Counts, queries: Queries, query: Int, sums: Array
) -> None:
    """A thread to a track over the seeds that have a row; the other seeds walk their playlists."""
    first, end = queries.seeds.offsets[query], queries.seeds.offsets[query + 1]
    for track in range(cuda.threadIdx.x, len(sums), THREADS):
        total, place = np.int64(0), first
        while place < end:
            row = counts.row_of[queries.seeds.items[place]]
            if row >= 0:
                total += np.int64(queries.weights[place]) * np.int64(counts.block[row, track])
            place += 1
        sums[track] = total
    cuda.syncthreads()
    for at in range(first, end):
        seed = queries.seeds.items[at]
        if counts.row_of[seed] < 0:
            _add_playlists_of(index, head, seed, np.int64(queries.weights[at]), sums)
    cuda.syncthreads()


@step
def _weigh_playlists(
    index: Index,
    queries: Queries,
    query: Int,
    light: Int,
    weights: Array,
    heavy: Array,
    shared: Array,
) -> None:
    """Sum `w_p`, a thread to a playlist, and list those in which it passes `light`."""
    offsets = index.playlists_of.offsets
    for at in range(queries.seeds.offsets[query], queries.seeds.offsets[query + 1]):
        seed, weight = queries.seeds.items[at], queries.weights[at]
        for place in range(offsets[seed] + cuda.threadIdx.x, offsets[seed + 1], THREADS):
            playlist = index.playlists_of.items[place]
            before = np.int64(cuda.atomic.add(weights, playlist, weight))
            if before <= light < before + np.int64(weight):
                heavy[cuda.atomic.add(shared, COUNT, 1)] = playlist


@step
def _mark_tail(
    index: Index,
    split: Split,
    heavy: Array,
    weights: Array,
    allowance: Real,
    gain: Real,
    marks: Array,
    candidates: Array,
    shared: Array,
) -> None:
    """List the tail tracks that collect full marks; a team of lanes to a heavy playlist."""
    team, lane, tail = cuda.threadIdx.x // LANES, cuda.threadIdx.x % LANES, split.tail
    for at in range(team, len(heavy), TEAMS):
        playlist = heavy[at]
        weight = np.float32(weights[playlist])
        own_gain = gain * np.float32(weight_of(index.playlist_weights, playlist))
        for place in range(tail.offsets[playlist] + lane, tail.offsets[playlist + 1], LANES):
            track = tail.items[place]
            given = marks_of(weight, allowance, own_gain, split.bucket_norms, track)
            if given == 0:
                break
            before = cuda.atomic.add(marks, track, given)
            if before < FULL_MARKS <= before + given:
                candidates[cuda.atomic.add(shared, COUNT, 1)] = track


@step
def _score_candidates(
    index: Index, weights: Array, unit: Real, best: Array, keys: Array, size: Int
) -> None:
    """Put `best` at the front of `keys`, and turn each candidate behind it into its key."""
    offsets = index.playlists_of.offsets
    for at in range(cuda.threadIdx.x, size, THREADS):
        if at < len(best):
            keys[at] = best[at]
            continue
        track, total = keys[at], np.int64(0)
        for place in range(offsets[track], offsets[track + 1]):
            playlist = index.playlists_of.items[place]
            total += np.int64(weights[playlist]) * weight_of(index.playlist_weights, playlist)
        keys[at] = key_of(total, index.inverse_norms[track], unit, track)


@step
def _clear_marks(split: Split, heavy: Array, weights: Array, allowance: Real, marks: Array) -> None:
    """Walks a little further than `_mark_tail`, so that no rounding can leave a mark behind."""
    team, lane, tail = cuda.threadIdx.x // LANES, cuda.threadIdx.x % LANES, split.tail
    for at in range(team, len(heavy), TEAMS):
        playlist = heavy[at]
        weight = np.float32(weights[playlist]) * np.float32(1.001)
        for place in range(tail.offsets[playlist] + lane, tail.offsets[playlist + 1], LANES):
            track = tail.items[place]
            if marks_of(weight, allowance, np.float32(0), split.bucket_norms, track) == 0:
                break
            marks[track] = 0


@step
def _clear_weights(index: Index, seeds: Rows, query: Int, weights: Array) -> None:
    offsets = index.playlists_of.offsets
    for at in range(seeds.offsets[query], seeds.offsets[query + 1]):
        seed = seeds.items[at]
        for place in range(offsets[seed] + cuda.threadIdx.x, offsets[seed + 1], THREADS):
            weights[index.playlists_of.items[place]] = 0

"""Finds the exact top k by mean cosine on a CPU. Each thread scores one query at a time."""

from typing import NamedTuple

import numpy as np

from gpurec.core.arrays import Array
from gpurec.core.jit import Int, kernel, prefetch, prefetch_between, row_range, subroutine
from gpurec.core.rows import Rows
from gpurec.kernels.arithmetic import (
    FULL_BOUND,
    bound_parameters,
    bound_term,
    key_of,
    light_limit,
    threshold_of,
    weight_of,
)
from gpurec.kernels.cpu import selection
from gpurec.kernels.cpu.head import Counts, sum_head
from gpurec.kernels.structures import HeadAndTail, Index, Queries, Real

_AHEAD = 8
_SWEPT_PER_VISITED = 24  # zeroing this many weights in a row costs as much as one at random


class Scratch(NamedTuple):
    """Holds a thread's arrays. `sums`, `weights` and `bounds` are all zeros between queries."""

    sums: Array
    weights: Array
    bounds: Array
    heavy: Array
    candidates: Array

    @classmethod
    def allocate(cls, playlists: int, tracks: int, width: int, weight_type: type) -> "Scratch":
        return cls(
            np.zeros(width, np.int64),
            np.zeros(playlists, weight_type),
            np.zeros(tracks, np.uint8),
            np.empty(playlists, np.int32),
            np.empty(tracks + 1, np.int32),
        )


@kernel
def score(
    index: Index,
    split: HeadAndTail,
    counts: Counts,
    queries: Queries,
    chosen: Array,
    scratch: Scratch,
    best: Array,
    keys: Array,
) -> None:
    """Find the chosen queries' top k by `score(j) = b_j * sum(u_p * w_p for p holding j)`.

    The head is scored in full, and its k-th score is the threshold for the tail. There, only
    the tracks whose bound reaches the threshold are scored, from their own playlists.
    """
    width, k = len(scratch.sums), keys.shape[1]
    for query in chosen:
        unit = queries.units[query]
        sum_head(index, split.head, counts, queries, query, scratch.sums)
        _exclude(queries.excluded, query, scratch, FULL_BOUND)
        size, floor = selection.take_sums(scratch.sums, split.scales, unit, best, k)

        if len(split.tail.items):
            allowance, gain = bound_parameters(threshold_of(floor, unit))
            light = light_limit(allowance, split.bucket_norms, width)
            heavy = scratch.heavy[: _weigh_playlists(index, queries, query, light, scratch)]
            found = scratch.candidates[: _bound_tail(index, split, heavy, allowance, gain, scratch)]
            size = _score_candidates(index, found, unit, size, floor, k, scratch, best)
            _clear_weights(index, queries.seeds, query, scratch.weights)
        _exclude(queries.excluded, query, scratch, 0)
        selection.emit(best, size, keys[query])


@subroutine
def _exclude(excluded: Rows, query: Int, scratch: Scratch, bound: Int) -> None:
    """Zero the sums of excluded head tracks, and set the bounds of excluded tail tracks.

    A track becomes a candidate as its bound turns full, so one that starts full never does.
    """
    for entry in row_range(excluded, query):
        track = excluded.items[entry]
        if track < len(scratch.sums):
            scratch.sums[track] = 0
        else:
            scratch.bounds[track] = bound


@subroutine
def _weigh_playlists(
    index: Index, queries: Queries, query: Int, light: Int, scratch: Scratch
) -> Int:
    """Sum `w_p`, list the playlists in which it exceeds `light`, and return their number."""
    count = np.uint64(0)
    for seed in row_range(queries.seeds, query):
        weight = queries.weights[seed]
        for entry in row_range(index.playlists_of, queries.seeds.items[seed]):
            playlist = np.uint32(index.playlists_of.items[entry])
            before = np.int64(scratch.weights[playlist])
            scratch.weights[playlist] = before + weight
            if np.uint64(light - before) < weight:  # a branch lets the next loads start early
                scratch.heavy[count] = playlist
                count += np.uint64(1)
    return np.int64(count)


@subroutine
def _bound_tail(
    index: Index, split: HeadAndTail, heavy: Array, allowance: Real, gain: Real, scratch: Scratch
) -> Int:
    """Sum the tail's bounds over the heavy playlists, and list the tracks whose bound is full."""
    tail, bounds = split.tail, scratch.bounds
    count, last, highest = np.uint64(0), len(heavy) - 1, np.uint32(0)
    for nth in range(len(heavy)):
        far = heavy[min(nth + 2 * _AHEAD, last)]
        prefetch(tail.offsets, far)
        prefetch(scratch.weights, far)
        near = tail.offsets[np.uint32(heavy[min(nth + _AHEAD, last)])]
        prefetch(tail.items, near)
        prefetch(tail.items, near + 16)

        playlist = np.uint32(heavy[nth])
        weight = np.float32(scratch.weights[playlist])
        playlist_gain = gain * np.float32(weight_of(index.playlist_weights, playlist))
        for entry in row_range(tail, playlist):
            track = np.uint32(tail.items[entry])
            term = bound_term(weight, allowance, playlist_gain, split.bucket_norms, track)
            if term == 0:
                break
            before = np.int64(bounds[track])
            bounds[track] = min(before + term, FULL_BOUND)
            highest = max(highest, track)
            scratch.candidates[count] = track
            count += np.uint64((before + term >= FULL_BOUND) & (before < FULL_BOUND))
    bounds[len(scratch.sums) : highest + 1] = 0
    return np.int64(count)


@subroutine
def _score_candidates(
    index: Index,
    candidates: Array,
    unit: Real,
    size: Int,
    floor: Int,
    k: Int,
    scratch: Scratch,
    best: Array,
) -> Int:
    """Score the candidates exactly from their own playlists, and offer them to `best`."""
    offsets, playlists = index.playlists_of
    last = len(candidates) - 1
    for nth in range(len(candidates)):
        far, near = candidates[min(nth + 2 * _AHEAD, last)], candidates[min(nth + _AHEAD, last)]
        prefetch(offsets, far)
        prefetch(index.inverse_norms, far)
        prefetch_between(playlists, offsets[near], offsets[near + 1])

        track, total = np.uint32(candidates[nth]), 0
        for entry in row_range(index.playlists_of, track):
            playlist = np.uint32(playlists[entry])
            playlist_weight = weight_of(index.playlist_weights, playlist)
            total += np.int64(scratch.weights[playlist]) * playlist_weight
        key = key_of(total, index.inverse_norms[track], unit, track)
        size, floor = selection.offer(best, size, floor, k, key)
    return size


@subroutine
def _clear_weights(index: Index, seeds: Rows, query: Int, weights: Array) -> None:
    offsets, visited = index.playlists_of.offsets, 0
    for seed in row_range(seeds, query):
        visited += offsets[seeds.items[seed] + 1] - offsets[seeds.items[seed]]
    if visited * _SWEPT_PER_VISITED > len(weights):
        weights[:] = 0
        return
    for seed in row_range(seeds, query):
        for entry in row_range(index.playlists_of, seeds.items[seed]):
            weights[np.uint32(index.playlists_of.items[entry])] = 0

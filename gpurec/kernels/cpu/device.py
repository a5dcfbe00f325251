"""Runs the CPU kernels on threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpurec.core.arrays import Array, offsets_of
from gpurec.core.errors import counted
from gpurec.core.resources import ordered_map
from gpurec.core.rows import Rows
from gpurec.kernels import keys, plan
from gpurec.kernels.cpu import chosen, cosine, head, nearest, selection, top, trees
from gpurec.kernels.cpu.head import Counts
from gpurec.kernels.device import Device, Search, TrackSearch
from gpurec.kernels.structures import CHANNELS, Forest, HeadAndTail, Index, Queries, Term

_QUERIES_IN_CACHE = 64
_ROWS_PER_CHUNK = 16
_SEEDS_PER_CHUNK = 4_096
_MIN_QUERIES_FOR_CEILINGS = 4
_SHARE_FOR_COUNTS = 0.5


class CpuDevice(Device):
    """Runs Numba kernels on `threads` threads, within a budget of `memory` bytes."""

    is_gpu = False
    xp = np

    def __init__(self, threads: int, memory: int) -> None:
        super().__init__(threads)
        self.name = f"cpu ({counted(threads, 'thread')})"
        self._memory = memory
        self._pools: dict[tuple[Any, ...], list[Any]] = {}

    @property
    def sparse(self) -> Any:
        from scipy import sparse

        return sparse

    def free_bytes(self) -> int:
        return self._memory

    def queries_per_piece(self, depth: int) -> int:
        return _QUERIES_IN_CACHE

    def cosine(self, index: Index, eligible: Array | None, seeds: Array) -> Search:
        width = plan.head_width(index)
        if eligible is None:
            split = self.cached(_split, index, width, None)
        else:
            split = _split(index, width, eligible)
        counts = self._count(index, split.head, seeds, width)
        sizes = index.tracks_of.n_rows, index.playlists_of.n_rows, width

        def search(queries: Queries, k: int) -> Array:
            found = np.zeros((queries.seeds.n_rows, k), np.int64)
            order = plan.longest_first(queries.seeds, index.playlists_of)
            weight_type = plan.weight_type(queries)

            def work(chunks: Iterator[slice]) -> None:
                best = selection.new_buffer(k)
                with self._scratch(cosine.Scratch.allocate, *sizes, weight_type) as scratch:
                    for chunk in chunks:
                        picked = order[chunk]
                        cosine.score(index, split, counts, queries, picked, scratch, best, found)
                        found[picked] = keys.sort_falling(found[picked])

            self._parallel_for(len(order), work)
            return found

        return search

    def nearest(self, index: Index, eligible: Array | None) -> TrackSearch:
        allowed = np.empty(0, bool) if eligible is None else eligible
        scales = nearest.Scales(plan.bucket_norms(index), index.inverse_norms, allowed)
        width = -(-len(index.popularity) // nearest.BUCKET) * nearest.BUCKET

        def search(seeds: Array, k: int) -> Array:
            found, playlists = np.zeros((len(seeds), k), np.int64), index.playlists_of.take(seeds)
            count_type = nearest.count_type(index.popularity[seeds].max(initial=0))

            def work(chunks: Iterator[slice]) -> None:
                best = selection.new_buffer(k)
                with self._scratch(np.zeros, width, count_type) as counts:
                    for chunk in chunks:
                        rows = Rows(playlists.offsets[chunk.start :], playlists.items)
                        nearest.find(index, scales, seeds[chunk], rows, counts, best, found[chunk])

            self._parallel_for(len(seeds), work, _SEEDS_PER_CHUNK)
            return keys.sort_falling(found)

        return search

    def top(
        self, terms: Sequence[Term], scales: Array, units: Array, excluded: Rows, k: int
    ) -> Array:
        found, tiles = np.zeros((excluded.n_rows, k), np.int64), np.arange(0, len(scales), top.TILE)
        ceilings = np.full(len(tiles), np.inf, np.float32)
        if len(found) >= _MIN_QUERIES_FOR_CEILINGS:
            ceilings = np.maximum.reduceat(scales, tiles)
        given = tuple(terms), top.Scales(scales, ceilings, units), excluded

        def work(chunks: Iterator[slice]) -> None:
            best = selection.new_buffer(k)
            with self._scratch(top.Scratch.allocate, len(scales)) as scratch:
                for chunk in chunks:
                    top.find(*given, chunk.start, min(chunk.stop, len(found)), scratch, best, found)

        self._parallel_for(len(found), work)
        return keys.sort_falling(found)

    def sums_at(self, matrix: Rows, width: int, rows: Array, weights: Array, items: Array) -> Array:
        sums = np.empty((*items.shape, CHANNELS), np.int64)

        def work(chunks: Iterator[slice]) -> None:
            with self._scratch(chosen.Scratch.allocate, width) as scratch:
                for chunk in chunks:
                    chosen.sums_at(
                        matrix, rows[chunk], weights[chunk], items[chunk], scratch, sums[chunk]
                    )

        self._parallel_for(len(items), work)
        return sums

    def dots(self, vectors: Array, queries: Array, items: Array) -> Array:
        found = np.empty(items.shape, np.int32)

        def work(chunks: Iterator[slice]) -> None:
            for chunk in chunks:
                chosen.dots(vectors, queries[chunk], items[chunk], found[chunk])

        self._parallel_for(len(items), work)
        return found

    def forest_sums(self, forest: Forest, features: Array) -> Array:
        sums = np.zeros(features.shape[1], np.int64)

        def work(chunks: Iterator[slice]) -> None:
            tile = np.zeros((len(features) + 1, trees.TILE), np.uint8)
            for chunk in chunks:
                trees.add_leaves(forest, features, chunk.start, chunk.stop, tile, sums)

        self._parallel_for(-(-len(sums) // trees.TILE), work)
        return sums

    @contextmanager
    def _scratch[Value](self, make: Callable[..., Value], *arguments: Any) -> Iterator[Value]:
        """Lend scratch from a pool, since new pages cost more than a small batch does.

        A kernel that expects zeros in its scratch leaves zeros there.
        """
        pool = self._pools.setdefault((make, *arguments), [])
        try:
            scratch = pool.pop()
        except IndexError:
            scratch = make(*arguments)
        yield scratch
        pool.append(scratch)

    def _count(self, index: Index, head_rows: Rows, seeds: Array, width: int) -> Counts:
        """Precompute the co-occurrence counts between the batch's most used seeds and the head."""
        max_rows = int(self._memory * _SHARE_FOR_COUNTS) // max(width, 1)
        selected = plan.seeds_to_precompute(index, seeds, width, max_rows)
        low = np.empty((len(selected), width), np.uint8)
        found = {-1: (np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.uint32))}

        def work(chunks: Iterator[slice]) -> None:
            capacity = _ROWS_PER_CHUNK * width + 1
            carries, rest = np.zeros(width, np.uint32), np.empty(capacity, np.uint32)
            high = Rows(np.zeros(_ROWS_PER_CHUNK + 1, np.int64), np.empty(capacity, np.int32))
            for chunk in chunks:
                head.count_rows(index, head_rows, selected[chunk], carries, low[chunk], high, rest)
                lengths = high.lengths()[: len(low[chunk])]
                used = slice(lengths.sum())
                found[chunk.start] = lengths, high.items[used].copy(), rest[used].copy()

        self._parallel_for(len(selected), work)
        lengths, columns, rest = map(
            np.concatenate, zip(*map(found.get, sorted(found)), strict=True)
        )
        return Counts(
            plan.row_numbers(index, selected), low, Rows(offsets_of(lengths), columns), rest
        )

    def _parallel_for(
        self, rows: int, work: Callable[[Iterator[slice]], None], max_chunk: int = _ROWS_PER_CHUNK
    ) -> None:
        """Call `work` once on each thread, with a shared iterator over chunks of the rows."""
        size = min(max_chunk, max(rows // (4 * self.threads), 1))
        chunks = [slice(start, start + size) for start in range(0, rows, size)]
        workers = min(1 if hasattr(self._thread, "is_worker") else self.threads, len(chunks))
        if workers == 1:
            work(iter(chunks))
        elif workers:
            list(ordered_map(work, [iter(chunks)] * workers, workers))


def _split(index: Index, width: int, eligible: Array | None) -> HeadAndTail:
    """Split every playlist into its head, the tracks below `width`, and its eligible tail."""
    rows = index.tracks_of
    in_head = int(index.playlists_of.offsets[width])
    front = Rows(np.zeros_like(rows.offsets), np.empty(in_head, np.uint16))
    back = Rows(np.zeros_like(rows.offsets), np.empty(len(rows.items) - in_head, np.int32))
    head.split_rows(rows, width, np.empty(0, bool) if eligible is None else eligible, front, back)
    scales = index.inverse_norms if eligible is None else index.inverse_norms * eligible
    return HeadAndTail(front, back, scales, plan.bucket_norms(index))

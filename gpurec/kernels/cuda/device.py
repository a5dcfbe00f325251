"""Drives the CUDA kernels: with CuPy on a card, and with NumPy under the simulator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.errors import DeviceError, GpurecError, cause
from gpurec.kernels import keys, plan
from gpurec.kernels.cuda import cosine, products, trees
from gpurec.kernels.cuda.cosine import Counts
from gpurec.kernels.cuda.jit import BLOCKS_PER_PROCESSOR, launch
from gpurec.kernels.device import Device, Held, Nearest, Search
from gpurec.kernels.structures import CHANNELS, Forest, Index, Queries, Split, Term

_SHARE_FOR_COUNTS = 0.35
_SHARE_FOR_SCRATCH = 0.7


@dataclass(frozen=True)
class Card:
    """All that differs between a real card and the simulator."""

    name: str
    xp: Any
    sparse: Any
    processors: int
    free_bytes: Callable[[], int]
    to_host: Callable[[Any], Array]
    current: Callable[[], AbstractContextManager[Any]]


class CudaDevice(Device):
    is_gpu = True

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.name, self.xp, self._card = f"cuda ({card.name})", card.xp, card

    @property
    def sparse(self) -> Any:
        return self._card.sparse

    def free_bytes(self) -> int:
        return self._card.free_bytes()

    def put(self, value: Held) -> Held:
        if isinstance(value, tuple):
            return cast("Held", type(value)(*map(self.put, value)))
        return cast("Held", self.xp.asarray(value, order="C") if hasattr(value, "shape") else value)

    def get(self, array: Any) -> Array:
        return self._card.to_host(array)

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            with self._card.current():
                yield
        except GpurecError:
            raise
        except MemoryError as error:
            advice = "free some of its memory, or use --device cpu"
            raise DeviceError(
                f"{self._card.name} has no room ({cause(error)}); {advice}"
            ) from error
        except Exception as error:
            if not type(error).__module__.startswith(("cupy", "cuda", "numba.cuda")):
                raise
            raise DeviceError(f"{self._card.name} failed ({cause(error)})") from error

    def cosine(self, index: Index, eligible: Array | None, seeds: Array) -> Search:
        held, width = self.resident(index), plan.head_width(index)
        if eligible is None:
            split = self.keep(f"split at {width}", index, lambda: self._split(index, width, None))
        else:
            split = self._split(index, width, eligible)
        counts = self._count(index, split.head, seeds, width)
        playlists, tracks = index.tracks_of.height, index.playlists_of.height

        def search(queries: Queries, k: int) -> Array:
            order = plan.longest_first(queries.seeds, index.playlists_of)
            asked, count = (self.put(queries), self.put(order)), queries.seeds.height
            floors, found = self.xp.zeros(count, np.int64), self.xp.zeros((count, k), np.int64)

            blocks, scratch = self._pool(len(order), (width, np.int64))
            work = *asked, self._counter(), *scratch
            launch(cosine.score_head, blocks, held, split, counts, *work, floors, found)
            blocks, scratch = self._pool(
                len(order),
                (playlists, plan.weight_type(queries)),
                (tracks, np.int32),
                (playlists, np.int32),
                (k + tracks - width, np.int64),
            )
            work = *asked, self._counter(), cosine.Scratch(*scratch)
            launch(cosine.score_tail, blocks, held, split, width, *work, floors, found)
            del scratch, work
            return self.get(keys.sort_falling(found))

        return search

    def nearest(self, index: Index, eligible: Array | None) -> Nearest:
        rows, ones = self.resident(index).tracks_of, self.xp.empty(0, np.uint16)
        scales = index.inverse_norms if eligible is None else index.inverse_norms * eligible
        scales = self.put(scales.astype(np.float32))

        def search(seeds: Array, k: int) -> Array:
            own = index.playlists_of.take(seeds)
            copies = index.playlist_weights[own.items] if len(index.playlist_weights) else 1
            copies = np.full(len(own.items), copies, np.int64)
            term = Term(rows, ones, self.put(own), self.put(copies))
            units = self.put(index.inverse_norms[seeds])
            themselves = self.put(Rows(np.arange(len(seeds) + 1), seeds))
            return self.get(self.top([term], scales, units, themselves, k))

        return search

    def top(
        self, terms: Sequence[Term], scales: Array, units: Array, excluded: Rows, k: int
    ) -> Array:
        found, counter = self.xp.zeros((excluded.height, k), np.int64), self._counter()
        blocks, scratch = self._pool(len(found), (len(scales), np.int64), (len(scales), np.int64))
        launch(
            products.top, blocks, tuple(terms), scales, units, excluded, counter, *scratch, found
        )
        return keys.sort_falling(found)

    def sums_at(self, matrix: Rows, width: int, rows: Array, weights: Array, items: Array) -> Array:
        sums = self.xp.zeros((*items.shape, CHANNELS), np.int64)
        blocks, (slots,) = self._pool(len(items), (width, np.uint16))
        launch(products.sums_at, blocks, matrix, rows, weights, items, slots, sums)
        return sums

    def dots(self, vectors: Array, queries: Array, items: Array) -> Array:
        found = self.xp.zeros(items.shape, np.int32)
        launch(products.dots, len(items), vectors, queries, items, found)
        return found

    def forest_sums(self, forest: Forest, features: Array) -> Array:
        sums = self.xp.zeros(features.shape[1], np.int64)
        blocks = min(len(sums), self._card.processors * BLOCKS_PER_PROCESSOR)
        launch(trees.add_leaves, blocks, forest, features, sums)
        return sums

    def _split(self, index: Index, width: int, eligible: Array | None) -> Split:
        held = self.resident(index)
        rows, scales = held.tracks_of, held.inverse_norms
        in_head = rows.items < width
        in_tail = ~in_head
        if eligible is not None:
            allowed = self.put(eligible)
            scales, in_tail = scales * allowed, in_tail & allowed[rows.items]
        head, tail = self._where(rows, in_head), self._where(rows, in_tail)
        head = Rows(head.offsets, head.items.astype(np.uint16))
        return Split(head, tail, scales, self.put(plan.bucket_norms(index)))

    def _where(self, rows: Rows, keep: Array) -> Rows:
        places = self.xp.flatnonzero(keep)
        return Rows(self.xp.searchsorted(places, rows.offsets).astype(np.int64), rows.items[places])

    def _count(self, index: Index, head: Rows, seeds: Array, width: int) -> Counts:
        most = int(self.free_bytes() * _SHARE_FOR_COUNTS) // (4 * max(width, 1))
        chosen = plan.seeds_worth_a_row(index, seeds, width, most)
        block = self.xp.zeros((max(len(chosen), 1), width), np.uint32)
        launch(cosine.count_rows, len(chosen), self.resident(index), head, self.put(chosen), block)
        return Counts(self.put(plan.row_numbers(index, chosen)), block)

    def _counter(self) -> Array:
        return self.xp.zeros(1, np.int32)

    def _pool(self, turns: int, *rows: tuple[int, type]) -> tuple[int, list[Array]]:
        """As many blocks as run at once and fit, and zeroed scratch with a row for each."""
        each = sum(length * np.dtype(kind).itemsize for length, kind in rows)
        fitting = int(self.free_bytes() * _SHARE_FOR_SCRATCH) // max(each, 1)
        if not fitting:
            raise MemoryError(f"one query needs {each / 1e6:,.0f} MB")
        blocks = min(turns, fitting, self._card.processors * BLOCKS_PER_PROCESSOR)
        return blocks, [self.xp.zeros((blocks, length), kind) for length, kind in rows]

"""One call to `recommend`: queries go in, and tables come out a chunk at a time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from gpurec import progress
from gpurec.data.playlists import Playlists
from gpurec.data.rows import Array
from gpurec.kernels.device import Device
from gpurec.model import methods
from gpurec.model.catalog import spread
from gpurec.model.questions import Questions
from gpurec.model.request import Request
from gpurec.resources import memory_budget
from gpurec.scoring import audit
from gpurec.scoring.lists import NO_LIMITS, Lister, Lists
from gpurec.scoring.method import SOURCES, Scope

if TYPE_CHECKING:
    from gpurec.model.model import Model

_ROWS_PER_CHUNK = {False: 1_000_000, True: 5_000_000}  # a GPU needs more to stay busy
_BYTES_PER_ROW = 400
_POPULAR = SOURCES.index("popular")


@dataclass
class Summary:
    """How a run went."""

    method: str
    device: str
    queries: int = 0
    rows: int = 0
    seeds: int = 0
    unknown_seeds: int = 0
    filler_rows: int = 0
    """Rows that the method had no track for, and that popularity filled."""
    coverage: float = 0.0
    """The share of the catalogue that is in some list."""
    seconds: float = 0.0

    @property
    def filler_share(self) -> float:
        return self.filler_rows / max(self.rows, 1)


class Run:
    """Iterate for the tables; `summary` is complete after the last."""

    def __init__(self, model: "Model", queries: Playlists, request: Request) -> None:
        self._started = time.perf_counter()
        self._model, self._request = model, request
        self._questions = questions = Questions(queries, model.catalog)
        questions.check_known(model.catalog, request.max_unknown)
        self._method = methods.resolve(model, request)
        self._device = model.device(request.device, request.threads, request.memory)
        self._listed = np.zeros(model.catalog.size, bool)
        self.summary = Summary(self._method, self._device.name, len(queries))
        self.summary.seeds, self.summary.unknown_seeds = questions.seeds, questions.unknown_seeds

    def __iter__(self) -> Iterator[pa.Table]:
        for queries, lists in self.lists():
            yield self._table(queries, lists)

    def lists(self) -> Iterator[tuple[Array, Lists]]:
        """The lists as numbers, with the numbers of their queries."""
        device, request, batch_of = self._device, self._request, self._questions.batch
        with progress.task("Recommending", self.summary.queries) as advance:
            with device.active():
                lister = self._lister(device, self._questions.sample_of_seeds())
            auditor = None
            if device.is_gpu:
                cpu = self._model.device("cpu", request.threads, request.memory)
                auditor = self._lister(cpu, np.empty(0, np.int32), "fused")
            for queries in self._chunks(lister.k):
                with device.active():
                    lists = lister.lists(queries, batch_of)
                if auditor:
                    audit.check(lists, queries, batch_of, auditor, request.engine == "fused")
                self._count(lists)
                advance(len(queries))
                yield queries, lists
        self.summary.coverage = np.count_nonzero(self._listed) / len(self._listed)
        self.summary.seconds = time.perf_counter() - self._started

    def _lister(self, device: Device, seeds: Array, engine: str | None = None) -> Lister:
        scope = Scope(self._model.index, device, None, seeds)
        request = self._request
        method = methods.prepare(self._model, self._method, scope, engine or request.engine, request)
        return Lister(scope, method, NO_LIMITS, request.k)

    def _chunks(self, k: int) -> list[Array]:
        affordable = memory_budget(self._request.memory) // (4 * _BYTES_PER_ROW)
        size = max(min(_ROWS_PER_CHUNK[self._device.is_gpu], affordable) // max(k, 500), 1)
        count = self.summary.queries
        return np.array_split(np.arange(count), -(-count // size))

    def _count(self, lists: Lists) -> None:
        self._listed[lists.tracks.items] = True
        self.summary.rows += len(lists.sources)
        if self._method != "popular":
            self.summary.filler_rows += int(np.count_nonzero(lists.sources == _POPULAR))

    def _table(self, queries: Array, lists: Lists) -> pa.Table:
        tracks = self._model.catalog.describe(lists.tracks.items)
        scores = lists.scores
        if self._method == "popular":
            scores = self._model.index.popularity[lists.tracks.items].astype(np.float32)
        return pa.table(
            {
                "pid": spread(self._questions.playlists.pids.take(queries), lists.tracks.owners()),
                "rank": lists.tracks.ordinals().astype(np.int32) + np.int32(1),
                "track_uri": tracks.pop("track_uri"),
                "score": scores,
                "source": spread(pa.array(SOURCES), lists.sources),
                **tracks,
            }
        )

"""A request, made ready on one device: batches go in, and audited lists come out."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpurec.choices import SOURCES
from gpurec.data import ids
from gpurec.data.rows import Array
from gpurec.kernels.device import Device
from gpurec.model import methods
from gpurec.model.fitted import Fitted
from gpurec.model.request import Request
from gpurec.model.rules import Constraints
from gpurec.scoring import audit
from gpurec.scoring.lists import Lister, Lists
from gpurec.scoring.method import Batch, Scope


class Scorer:
    def __init__(
        self, model: Fitted, request: Request, constraints: Constraints, seeds: Array, card: int = 0
    ) -> None:
        """`request` names a method other than `auto`; `seeds` are what to plan by."""

        def lister(device: Device, request: Request, seeds: Array) -> Lister:
            scope = Scope(model.index, device, constraints.eligible, seeds)
            return Lister(
                scope, methods.prepare(model, request, scope), constraints.limits, request.k
            )

        self._device = model.device(request.device, request.threads, request.memory, card)
        self.device_name, self._is_exact = self._device.name, request.engine == "fused"
        with self._device.active():
            self._lister = lister(self._device, request, seeds)
        self._auditor = None
        if self._device.is_gpu:
            cpu = model.device("cpu", request.threads, request.memory)
            self._auditor = lister(cpu, replace(request, engine="fused"), seeds[:0])

    def score(self, batch: Batch) -> Lists:
        with self._device.active():
            lists = self._lister.lists(batch)
        if self._auditor:
            audit.check(lists, batch, self._auditor, self._is_exact)
        return lists


def to_table(model: Fitted, method: str, pids: pa.Array, lists: Lists) -> pa.Table:
    """The long table of results, with its text in dictionaries."""
    tracks, scores = model.catalog.describe(lists.tracks.items), lists.scores
    if method == "popular":
        scores = model.index.popularity[lists.tracks.items].astype(np.float32)
    return pa.table(
        {
            "pid": ids.spread(pids, lists.tracks.owners()),
            "rank": lists.tracks.ordinals().astype(np.int32) + np.int32(1),
            "track_uri": tracks.pop("track_uri"),
            "score": scores,
            "source": ids.spread(pa.array(SOURCES), lists.sources),
            **tracks,
        }
    )

"""Final lists under the contract: a method's order, the rules, then filler by popularity."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.kernels.cpu.lists import FILLER, Limits, Tallies, assemble
from gpurec.scoring.method import SOURCES, Batch, Method, Ranked, Scope

NO_LIMITS = Limits(Rows.of_lengths(np.empty(0, np.int64)), 0, np.empty(0, np.int32))

_DEEPER = 4
_MOST_CELLS = 8_000_000


class Lists(NamedTuple):
    """A list for each of some queries, with a score and a place in `SOURCES` for each track."""

    tracks: Rows
    scores: Array
    sources: Array


class Lister:
    def __init__(self, scope: Scope, method: Method, limits: Limits, k: int) -> None:
        tracks = len(scope.index.popularity)
        by_popularity = scope.device.keep("all", scope.index, lambda: np.arange(tracks, dtype="i4"))
        self._filler = by_popularity if scope.eligible is None else by_popularity[scope.eligible]
        self._method, self._limits, self._tracks = method, limits, tracks
        self.k = min(k, len(self._filler))

    def lists(self, queries: Array, batch_of: Callable[[Array], Batch]) -> Lists:
        """Where limits reject so much that a method's order runs out, it is fetched deeper."""
        shape = (len(queries), self.k)
        tracks, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        sources, lengths = np.empty(shape, np.int8), np.empty(len(queries), np.int64)
        is_limited = len(self._limits.artists_of.items) or len(self._limits.song_of)
        pending = [(np.arange(len(queries)), max(self.k, 1) * (2 if is_limited else 1))]
        while pending:
            rows, depth = pending.pop()
            batch = batch_of(queries[rows])
            ranked = self._method(batch, depth)
            tracks[rows], origins, lengths[rows] = self._assemble(batch, ranked)
            scores[rows], sources[rows] = _provenance(ranked, origins)

            filled_early = (lengths[rows] < self.k) | (origins[:, -1:] == FILLER).any(axis=1)
            short = rows[filled_early & ~ranked.is_whole]
            if len(short) and depth < 2 * self._tracks:
                pieces = min(-(-len(short) * depth * _DEEPER // _MOST_CELLS), len(short))
                pending += [(part, depth * _DEEPER) for part in np.array_split(short, pieces)]
        kept = np.arange(self.k) < lengths[:, None]
        offsets = np.append(0, np.cumsum(lengths))
        return Lists(Rows(offsets, tracks[kept]), scores[kept], sources[kept])

    def _assemble(self, batch: Batch, ranked: Ranked) -> tuple[Array, Array, Array]:
        shape = (batch.seeds.height, self.k)
        tracks, origins = np.zeros(shape, np.int32), np.full(shape, FILLER, np.int32)
        lengths = np.zeros(len(tracks), np.int64)
        artists = int(self._limits.artists_of.items.max(initial=-1)) + 1
        tallies = Tallies(
            np.zeros(self._tracks, bool),
            np.zeros(artists, np.int32),
            np.zeros(len(self._limits.song_of), bool),
        )
        rows = (batch.excluded, batch.seeds)
        assemble(ranked.tracks, self._filler, *rows, self._limits, tallies, tracks, origins, lengths)
        return tracks, origins, lengths


def _provenance(ranked: Ranked, origins: Array) -> tuple[Array, Array]:
    """Filler scores 0, so that a list's scores fall within each source."""
    scores = np.pad(ranked.scores, ((0, 0), (0, 1)))
    sources = np.append(ranked.sources, np.int8(SOURCES.index("popular")))
    return np.take_along_axis(scores, origins, axis=1), sources[origins]

"""What every method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.kernels import keys
from gpurec.kernels.device import Device
from gpurec.kernels.structures import Index

SOURCES = (
    "popular",
    "cosine",
    "neighbors",
    "title",
    "blend",
    "ranker",
    "adaboost",
    "doc2vec",
    "random",
)


@dataclass(frozen=True)
class Scope:
    """What holds for a whole run."""

    index: Index
    device: Device
    eligible: Array | None
    """Marks the tracks that rules leave; None where there is no such rule."""
    seeds: Array
    """The seeds of all the run's queries, or a fair sample, for a method to plan by."""


@dataclass(frozen=True)
class Batch:
    """Some queries, as numbers."""

    seeds: Rows
    """The known tracks of each, distinct and rising."""
    excluded: Rows
    """The seeds, and the tracks that are denied to this query alone."""
    salts: Array
    """A hash of each pid, for choices that are random and yet a query's own."""


class Ranked(NamedTuple):
    """The start of each query's order. A track of -1 is a gap, and repeats are passed over."""

    tracks: Array
    scores: Array
    sources: Array
    """For each column, its place in `SOURCES`."""
    is_whole: Array
    """Marks the queries for which the method has nothing more."""

    @classmethod
    def of_keys(cls, found: Array, source: str) -> "Ranked":
        sources = np.full(found.shape[1], SOURCES.index(source), np.int8)
        return cls(keys.items_of(found), keys.scores_of(found), sources, found[:, -1] == 0)


Method = Callable[[Batch, int], Ranked]
"""Ranks a batch to at least the given depth. A deeper call extends the same order."""

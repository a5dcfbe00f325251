"""A GPU's work is published only if the CPU agrees with a sample of it."""

import numpy as np

from gpurec.data.rows import Array
from gpurec.errors import DeviceError
from gpurec.scoring.lists import Lister, Lists
from gpurec.scoring.method import Batch

_SAMPLE = 4
_TOLERANCE = 1e-4


def check(lists: Lists, batch: Batch, cpu: Lister, exactly: bool) -> None:
    """Rescore queries spread from the fewest seeds to the most, and one that has none."""
    seeds = batch.seeds.lengths()
    by_size = np.argsort(seeds, kind="stable")
    first_seeded = min(int(np.count_nonzero(seeds == 0)), len(seeds) - 1)
    spread = np.linspace(first_seeded, len(seeds) - 1, _SAMPLE).astype(np.int64)
    sample = np.unique(by_size[np.append(spread, 0)])

    expected = cpu.lists(batch.take(sample))
    offsets, places = lists.tracks.places(sample)
    agree = np.array_equal(offsets, expected.tracks.offsets) and (
        np.array_equal(lists.scores[places], expected.scores)
        and np.array_equal(lists.tracks.items[places], expected.tracks.items)
        if exactly
        else _agree_up_to_ties(lists, places, expected)
    )
    if not agree:
        raise DeviceError(
            "the GPU's scores failed the CPU audit, so nothing was published; "
            "run `gpurec doctor`, or use --device cpu"
        )


def _agree_up_to_ties(lists: Lists, places: Array, expected: Lists) -> bool:
    """Sums of floats may order two nearly equal scores the other way."""
    scores = expected.scores
    tied = np.isclose(scores[1:], scores[:-1], rtol=_TOLERANCE, atol=0)
    may_differ = np.append(tied, True) | np.append(False, tied)
    may_differ[expected.tracks.offsets[1:][expected.tracks.lengths() > 0] - 1] = True
    same = lists.tracks.items[places] == expected.tracks.items
    close = np.allclose(lists.scores[places], scores, rtol=_TOLERANCE, atol=0)
    return bool(close and (same | may_differ[: len(same)]).all())

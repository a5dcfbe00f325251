"""Each of a device's operations against dense NumPy."""

import numpy as np
import pytest
from scipy import sparse

import gpurec
from gpurec.core.rows import Rows
from gpurec.kernels import keys
from gpurec.kernels.devices import choose
from gpurec.kernels.structures import CHANNELS, Forest, Term
from tests.corpora import long_table, skewed


@pytest.fixture
def on(device):
    return choose(device, 2, 2**30)


def random_rows(rng, height, width, density):
    dense = (rng.random((height, width)) < density) * rng.integers(1, 5, (height, width))
    matrix = sparse.csr_array(dense)
    return dense, Rows.of_matrix(matrix), matrix.data


def assert_best(found, scores):
    scores = scores.astype(np.float32)
    best = np.argsort(-scores, axis=1, kind="stable")[:, : found.shape[1]]
    best_scores = np.take_along_axis(scores, best, axis=1)
    np.testing.assert_array_equal(keys.scores_of(found), best_scores)
    np.testing.assert_array_equal(keys.items_of(found), np.where(best_scores > 0, best, -1))


@pytest.mark.parametrize(
    ("width", "density", "k", "queries"),
    [
        (40, 0.3, 5, 200),
        (300, 0.02, 60, 200),
        (9000, 0.3, 200, 200),
        (9000, 0.004, 100, 200),
        (100_000, 0.001, 300, 20),  # several tiles, each with several pages
        (100_000, 0.001, 9000, 1),
    ],
)
def test_top(on, virtual, width, density, k, queries):
    rng, terms, sums = np.random.default_rng(k), [], 0
    queries = min(queries, 12) if virtual else queries
    for valued in (True, False, True, False, False):
        dense, matrix, values = random_rows(rng, 30, width, density)
        weights, rows, row_weights = random_rows(rng, queries, 30, 0.3)
        sums += weights @ (dense if valued else dense > 0)
        terms.append(
            on.put(
                Term(matrix, values[: valued * len(values)].astype(np.uint16), rows, row_weights)
            )
        )
    barred, excluded, _ = random_rows(rng, queries, width, min(0.1, 25 * density))
    scales, units = rng.choice(np.float32([0, 0.5, 1]), width), rng.random(queries)
    scales[width // 2 :] *= 2

    found = on.get(on.top(terms, on.put(scales), on.put(units), on.put(excluded), k))
    assert found.shape == (queries, k)
    assert_best(found, sums * scales * units[:, None] * (barred == 0))


def test_top_of_a_few_long_rows(on):
    """A GPU cuts these into windows, where the matrix is wider than its shared memory."""
    rng, width = np.random.default_rng(0), 70_000
    dense, matrix, values = random_rows(rng, 6, width, 0.2)
    weights, rows, row_weights = random_rows(rng, 3, 6, 0.7)
    barred, excluded, _ = random_rows(rng, 3, width, 0.01)
    scales, term = (
        rng.random(width, np.float32),
        Term(matrix, values.astype("u2"), rows, row_weights),
    )
    found = on.get(on.top([on.put(term)], *map(on.put, (scales, np.ones(3), excluded)), 50))
    assert_best(found, (weights @ dense).astype(np.float32) * scales * (barred == 0))


@pytest.mark.parametrize(("width", "max_length"), [(500, 7), (70_000, 40), (70_000, 6_000)])
def test_top_takes_only_the_end_of_a_long_row(on, width, max_length):
    rng = np.random.default_rng(0)
    dense, matrix, values = random_rows(rng, 6, width, 0.2)
    weights, rows, row_weights = random_rows(rng, 3, 6, 0.7)
    term = Term(matrix, values.astype("u2"), rows, row_weights, max_length)
    scales, nothing = rng.random(width, np.float32), Rows.of_lengths(np.zeros(3, np.int64))
    found = on.get(on.top([on.put(term)], *map(on.put, (scales, np.ones(3), nothing)), 50))
    from_end = (dense > 0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    assert_best(found, (weights @ (dense * (from_end <= max_length))).astype(np.float32) * scales)


def test_top_where_a_sample_misleads(on):
    """Every sampled item is high and no other, so the floor that is guessed leaves too few."""
    width, k = 1200, 100
    values = (
        np.where(np.arange(width) % 5 == 2, 1000, 0) * (np.arange(width) < 300)
        + np.arange(width) % 7
        + 1
    )
    one = Rows(np.array([0, 1]), np.zeros(1, np.int32))
    term = Term(
        Rows(np.array([0, width]), np.arange(width, dtype=np.int32)),
        values.astype(np.uint16),
        one,
        np.ones(1, np.int64),
    )
    nothing = on.put(Rows.of_lengths(np.zeros(1, np.int64)))
    found = on.get(
        on.top([on.put(term)], on.put(np.ones(width, np.float32)), on.put(np.ones(1)), nothing, k)
    )
    np.testing.assert_array_equal(keys.items_of(found)[0], np.argsort(-values, kind="stable")[:k])


@pytest.mark.parametrize("followers", [1, 200, 2**20])
@pytest.mark.parametrize("allowed", [1, 0.5])
def test_nearest(on, virtual, followers, allowed):
    """Rare seeds walk their playlists again, popular ones scan, and most scores are ties."""
    rng, (playlists, k) = np.random.default_rng(0), (900, 25)
    corpus = skewed(0, playlists, 30 * playlists, longest=30)
    weights = dict(zip(corpus, rng.integers(1, followers + 1, playlists).tolist(), strict=True))
    weight = "followers" if followers > 1 else None
    index = gpurec.fit(
        long_table(corpus, num_followers=weights), weight=weight, device="cpu"
    )._state.index
    held = index.tracks_of.matrix(len(index.popularity)).astype(np.int64)
    copies = index.playlist_weights[:, None] if weight else 1
    eligible = rng.random(held.shape[1]) < allowed
    scales = index.inverse_norms.astype(np.float32) * eligible
    search = on.nearest(index, None if allowed == 1 else eligible)

    tracks = np.arange(held.shape[1], dtype=np.int32)
    for seeds in (tracks[:3], tracks[20 :: 130 if virtual else 13]):
        counts = (held[:, seeds].T @ held.multiply(copies)).toarray()
        counts[np.arange(len(seeds)), seeds] = 0
        assert_best(search(seeds, k), counts * scales * index.inverse_norms[seeds, None])


@pytest.mark.parametrize(
    ("shape", "width"), [((12, 12), 15), ((1100, 30), 15), ((20, 6000), 15), ((4, 600), 1500)]
)
def test_sums_at(on, shape, width):
    """The larger shapes have more rows than a GPU stages, and more items than it holds, at once."""
    rng = np.random.default_rng(0)
    dense, matrix, _ = random_rows(rng, 20, width, 0.4)
    rows, items = (
        rng.integers(-1, size, (5, count)).astype(np.int32)
        for size, count in zip((20, width), shape, strict=True)
    )
    weights = rng.integers(2**40, size=(*rows.shape, CHANNELS))
    found = on.get(on.sums_at(on.put(matrix), width, *map(on.put, (rows, weights, items))))
    holds = (dense > 0)[rows[:, :, None], items[:, None, :]] & (rows >= 0)[:, :, None]
    expected = np.einsum("qnm,qnc->qmc", holds, weights)
    np.testing.assert_array_equal(found[items >= 0], expected[items >= 0])


def test_dots(on):
    rng = np.random.default_rng(0)
    vectors, queries = (rng.integers(-127, 128, (size, 70)).astype(np.int8) for size in (9, 3))
    items = rng.integers(9, size=(3, 6)).astype(np.int32)
    found = on.get(on.dots(*map(on.put, (vectors, queries, items))))
    np.testing.assert_array_equal(
        found, np.einsum("qd,qmd->qm", queries.astype(int), vectors[items])
    )


def test_forest_sums(on):
    features = np.random.default_rng(0).integers(256, size=(2, 700)).astype(np.uint8)
    nodes = [[1, 0, 0, 0, 0]], [[100, 0, 7, 0, 0]], [[1, 0, 3, 0, 0]], [[2, 0, 4, 0, 0]]
    forest = Forest(
        *(np.array(part * 2, np.uint8) for part in nodes),
        np.array([[9, -5, 9, 2**30, 3]] * 2, np.int32),
    )
    expected = 2 * np.where(features[1] <= 100, -5, np.where(features[0] <= 7, 2**30, 3))
    np.testing.assert_array_equal(
        on.get(on.forest_sums(on.put(forest), on.put(features))), expected
    )

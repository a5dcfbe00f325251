"""Corpora and queries unlike the MPD's, each beside the fastest exact peer."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import cosine
from benchmarks.checking import require_exact, shares_right
from benchmarks.measure import apart, beside, command, show

# Tracks, the length of playlists and of queries, a share of the queries, and a song for all.
SHAPES = {
    "a small dense catalogue": (2_000, 200, 25, 1, False),
    "very short playlists": (1_000_000, 3, 2, 1, False),
    "queries of 5,000 songs": (1_000_000, 60, 5_000, 0.05, False),
    "one song in every playlist": (1_000_000, 60, 25, 1, True),
}
_SAMPLE = 100


def write(file, rng, playlists, length, tracks, with_anthem):
    odds = 1 / np.arange(30, tracks + 30)
    drawn = rng.choice(tracks, (playlists, length), p=odds / odds.sum())
    drawn[:, 0] = tracks if with_anthem else drawn[:, 0]
    pq.write_table(
        pa.table({"pid": np.arange(playlists).repeat(length), "track_uri": drawn.ravel()}), file
    )


def run(workload):
    rng, options = np.random.default_rng(workload.options.seed), workload.options
    corpus, queries, model = (
        workload.scratch / name for name in ("c.parquet", "q.parquet", "shape")
    )
    for name, (tracks, length, seeds, share, with_anthem) in SHAPES.items():
        write(corpus, rng, options.playlists, length, tracks, with_anthem)
        write(queries, rng, max(int(options.queries * share), 1), seeds, tracks, with_anthem)
        show(f"{name}: fit", command("fit", corpus, "-o", model))
        task = model, queries, workload.k, _SAMPLE
        peer, own = apart(cosine.peer, "SciPy and similaripy", *task), apart(cosine.ours, *task)
        shares = apart(shares_right, *task, {"gpurec": own.result}).result
        require_exact(shares)
        show(f"{name}: cosine", own, f"exact, {beside(own, peer, 'similaripy')}")
        blend = apart(cosine.ours, *task, "cpu", "blend", 1)
        show(f"{name}: blend", blend, beside(blend, peer, "similaripy's cosine"))

"""A nightly job on the model's own playlists, stopped after a minute of parts."""

import sys
import time

import pyarrow.parquet as pq

from benchmarks.measure import Measured, command, peak_of, show, start

_SECONDS = 60


def run(workload):
    corpus, model, job = (workload.scratch / name for name in ("own.parquet", "own", "own-job"))
    command(
        "synth", "-n", workload.options.playlists, "--seed", workload.options.seed, "-o", corpus
    )
    show("fit", command("fit", corpus, "-o", model))

    started, process = time.time(), start("recommend", model, "--all", "-k", 50, "-o", job)
    times, peak = [], 0
    while process.poll() is None and (len(times) < 2 or times[-1] - times[0] < _SECONDS):
        peak = max(peak, peak_of(process))
        time.sleep(0.5)
        times = sorted(part.stat().st_mtime for part in job.glob("part-*"))
    if process.poll():
        sys.exit(f"gpurec recommend failed: {process.stderr.read()}")
    if process.poll() is None:
        process.terminate()
        process.wait()
    parts = sorted(job.glob("part-*"), key=lambda part: part.stat().st_mtime)
    first, last = (part.stat().st_mtime for part in (parts[0], parts[-1]))
    lists = sum(pq.read_metadata(part).num_rows for part in parts[1:]) / 50
    rate = f"then {lists / max(last - first, 1e-3):,.0f} playlists a second"
    show("--all, blend, to its first part", Measured(first - started, peak), rate)

"""How a job scales with its queries and with its workers."""

import shutil
import sys

import numpy as np
import pyarrow.parquet as pq

import gpurec
from benchmarks.measure import Measured, apart, beside, command, show, start, timed

_LONGER = 20


def more_queries(options, file):
    """New playlists, cut in the challenge's mix."""
    tables = []
    for batch in range(_LONGER):
        corpus = gpurec.synth(5 * options.queries, seed=options.seed + 1 + batch % 4)
        table = gpurec.split(
            corpus, gpurec.Protocol(queries=options.queries, seed=batch)
        ).queries.to_arrow()
        tables.append(table.set_column(0, "pid", [np.add(table["pid"], batch * 10**7)]))
    with pq.ParquetWriter(file, tables[0].schema) as writer:
        for table in tables:
            writer.write_table(table)
    return Measured(0)


def on_dask(workers, model, queries, k, output):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as cluster:
        options = {"method": "blend", "device": "cpu", "scheduler": cluster.scheduler_address}
        gpurec.recommend(model, [[]] * 1000, output, 1, overwrite=True, **options)  # imports
        return timed(lambda: gpurec.recommend(model, queries, output, k, overwrite=True, **options))


def run(workload):
    model = workload.model()
    queries = workload.file("queries")
    k = workload.k
    job = workload.scratch / "job"
    if not (many := workload.folder / "more-queries.parquet").exists():
        apart(more_queries, workload.options, many)
    cosine = ["-k", k, "--method", "cosine", "--device", "cpu", "-o", job]
    command("recommend", model, queries, *cosine)  # compiles
    shutil.rmtree(job)
    short = show("a job of the queries, cosine", command("recommend", model, queries, *cosine))
    shutil.rmtree(job)
    long = command("recommend", model, many, *cosine)
    rate = _LONGER * short.seconds / long.seconds
    show(
        f"{_LONGER} times as many",
        long,
        f"{rate:.0%} of the rate, {long.peak / short.peak:.2f}x the memory",
    )
    shutil.rmtree(job)

    def shards(count):
        options = [
            "-k",
            k,
            "--method",
            "blend",
            "--device",
            "cpu",
            "--threads",
            1,
            "-o",
            job / f"shards-{count}",
        ]
        running = [
            start("recommend", model, queries, *options, "--shard", f"{i}/{count}")
            for i in range(count)
        ]
        return [process.wait() for process in running]

    one, two = (timed(lambda count=count: shards(count)) for count in (1, 2))
    show("blend, one process of one thread", one)
    show("blend, two shards of one thread", two, beside(two, one, "one"))
    one, two = (apart(on_dask, count, model, queries, k, job / f"dask-{count}") for count in (1, 2))
    show("blend, one Dask worker of one thread", one._replace(peak=0))
    show("blend, two Dask workers", two._replace(peak=0), beside(two, one, "one"))
    first, *others = ([part.name for part in sorted(own.glob("part-*"))] for own in job.iterdir())
    for name in first:
        tables = [pq.read_table(own / name) for own in job.iterdir()]
        if any(names != first for names in others) or any(table != tables[0] for table in tables):
            sys.exit("shards, Dask and a single process disagree")

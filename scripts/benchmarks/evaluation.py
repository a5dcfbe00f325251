"""Evaluating 10,000 lists, and the cosine study's experiment."""

import sys

import numpy as np

import gpurec
from benchmarks.measure import apart, beside, command, show, timed

_NAMES = {
    "r_precision": "r-precision",
    "ndcg": "ndcg@500",
    "hit@1": "hit_rate@1",
    "hit@10": "hit_rate@10",
    "recall": "recall@500",
}


def with_ranx(answers, recs, from_files):
    import pandas as pd
    import ranx

    def prepare():
        hidden = pd.read_parquet(answers, columns=["pid", "track_uri"]).assign(score=1)
        listed = pd.read_parquet(recs, columns=["pid", "track_uri", "rank"])
        listed["score"] = 1 / listed["rank"]
        as_text = [
            f.astype({"pid": str}).astype({"pid": object, "track_uri": object})
            for f in (hidden, listed)
        ]
        return ranx.Qrels.from_df(as_text[0], "pid", "track_uri"), ranx.Run.from_df(
            as_text[1], "pid", "track_uri"
        )

    def work():
        return list(
            ranx.evaluate(*(prepare() if from_files else ready), list(_NAMES.values())).values()
        )

    ranx.evaluate(*(ready := prepare()), list(_NAMES.values()))
    return timed(work, 1 if from_files else 3)


def ours(answers, recs, from_files):
    inputs = (answers, recs) if from_files else (gpurec.read(answers), gpurec.read(recs))
    gpurec.evaluate(*inputs)
    measured = timed(lambda: gpurec.evaluate(*inputs).results[0], 3)
    return measured._replace(result=[measured.result[name] for name in _NAMES])


def run(workload):
    recs, answers = workload.scratch / "recs.parquet", workload.file("answers")
    command(
        "recommend", workload.model(), workload.file("queries"), "--method", "cosine", "-o", recs
    )
    for from_files, name in ((True, "from the files"), (False, "from lists in memory")):
        peer = show(
            f"ranx, warm, no intervals, {name}", apart(with_ranx, answers, recs, from_files)
        )
        own = apart(ours, answers, recs, from_files)
        if not np.allclose(peer.result, own.result):
            sys.exit("ranx and gpurec disagree")
        show(f"gpurec, with intervals, {name}", own, beside(own, peer, "that"))
    study = [
        "--protocol",
        "leave-one-out",
        "--method",
        "random,popular,cosine",
        "--weight",
        "none,followers",
        "-k",
        10,
    ]
    show(
        "the cosine study, from Parquet to table",
        command("compare", workload.file("train"), *study),
    )

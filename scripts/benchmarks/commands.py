"""Every command, through the CLI and through Python. The floor is reading its input's bytes."""

import shutil

import gpurec
from benchmarks.measure import Measured, apart, command, show, timed

_TEAM = ["Bench", "bench@example.org"]


def cases(train, queries, answers, model, out, seed, other, pid):
    """For each: its input, its command line, and the same in Python."""
    recs, copy, entry = out / "recs.parquet", out / "copy", out / "entry.csv.gz"
    found = {
        "convert": (
            train,
            ["convert", train, "-o", out / "c.parquet"],
            lambda: gpurec.convert(train, out / "c.parquet"),
        ),
        "split": (train, ["split", train, "-o", out], lambda: gpurec.split(train, None, out)),
        "fit": (train, ["fit", train, "-o", copy], lambda: gpurec.fit(train, copy)),
        "info": (model, ["info", model], lambda: gpurec.info(model)),
        "similar": (model, ["similar", model, seed], lambda: gpurec.load(model).similar(seed)),
        "explain": (
            model,
            ["explain", model, other, "--track", seed],
            lambda: gpurec.load(model).explain([seed], other),
        ),
        "update": (
            model,
            ["update", copy, "--remove", pid],
            lambda: gpurec.load(model).update(remove=[pid]).save(copy),
        ),
    }
    for method in ("popular", "random", "cosine", "title", "neighbors", "blend"):
        line = ["recommend", model, queries, "--method", method, "-o", recs]
        found[f"recommend, {method}"] = (
            model,
            line,
            lambda m=method: gpurec.load(model).recommend(queries, method=m),
        )
    team = ["--team", _TEAM[0], "--email", _TEAM[1], "--method", "cosine"]
    return found | {
        "evaluate": (
            recs,
            ["evaluate", answers, recs, "--catalog", model],
            lambda: gpurec.evaluate(answers, recs, catalog=model),
        ),
        "submit, cosine": (
            model,
            ["submit", model, queries, "-o", entry, *team],
            lambda: gpurec.submit(model, queries, entry, *_TEAM, method="cosine"),
        ),
        "verify": (entry, ["verify", entry, queries], lambda: gpurec.verify(entry, queries)),
        "compare": (
            train,
            ["compare", train, "--report", out / "r.html"],
            lambda: gpurec.compare(train).save_report(out / "r.html"),
        ),
        "tune, for 5 s": (
            train,
            ["tune", train, "--seconds", 5, "-o", out / "blend.json"],
            lambda: gpurec.tune(train, out / "blend.json", 5),
        ),
    }


def in_python(name, *arguments):
    """With the imports done and the kernels loaded, as in a running program."""
    tiny = gpurec.fit(gpurec.synth(50))
    for method in ("cosine", "blend"):
        gpurec.evaluate([[1]], tiny.recommend([[], tiny.track_ids[:1].to_pylist()], method=method))
    return timed(cases(*arguments)[name][2])._replace(result=None)


def examples(model):
    loaded = gpurec.load(model)
    return Measured(
        0, 0, [*map(str, loaded.track_ids[:2].to_pylist()), str(loaded.playlists.pids[0])]
    )


def read_bytes(path):
    for file in path.rglob("*.*") if path.is_dir() else [path]:
        with file.open("rb", buffering=0) as stream:
            while stream.read(2**20):
                pass


def run(workload):
    show("--help", command("--help", repeats=5))
    show("doctor", command("doctor", repeats=3))
    show("demo", command("demo", repeats=3))
    corpus = workload.scratch / "synthetic.parquet"
    show("synth -n 100000", command("synth", "-n", 100_000, "-o", corpus))
    files, model = list(map(workload.file, ("train", "queries", "answers"))), workload.model()
    arguments = [*files, model, workload.scratch / "out", *apart(examples, model).result]
    for name, (source, line, _) in cases(*arguments).items():
        whole, python = command(*line), apart(in_python, name, *arguments)
        floor = timed(lambda source=source: read_bytes(source))
        show(name, whole, f"Python {python.seconds:.2f} s, floor {floor.seconds:.3f} s")
    shutil.rmtree(workload.scratch / "out")

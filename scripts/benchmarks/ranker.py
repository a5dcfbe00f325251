"""The ranker's training and its lists, on whichever device there is."""

from benchmarks import cosine
from benchmarks.measure import apart, beside, command, show


def run(workload):
    _, *rest = task = cosine.task_of(workload)
    model = workload.folder / "ranker"
    show(
        "fit --with ranker", command("fit", workload.file("train"), "--with", "ranker", "-o", model)
    )
    peer = cosine.fastest_exact(task)
    measured = apart(cosine.ours, model, *rest, "auto", "ranker", 1)
    show("ranker", measured, beside(measured, peer, "that peer"))

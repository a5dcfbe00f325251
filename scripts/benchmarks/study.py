"""The AdaBoost study. It takes the first 2,000 playlists, so the corpus's size hardly matters."""

from benchmarks.measure import command, show


def run(workload):
    show("adaboost-study", command("adaboost-study", workload.file("train")))

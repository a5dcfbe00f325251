"""Calls every CPU kernel once, which leaves it compiled in NUMBA_CACHE_DIR."""

import warnings

import pyarrow as pa

import gpurec

warnings.simplefilter("ignore", gpurec.GpurecWarning)
train, queries, answers = gpurec.split(gpurec.synth(200), "fraction")
model = gpurec.fit(train, extras="ranker", device="cpu")
for method in model.info()["methods"]:
    gpurec.evaluate(answers, model.recommend(queries, method=method, device="cpu"))
for followers in (1, 2**8, 2**16):  # each width of count
    pair = pa.table({"pid": [0, 0], "track_uri": ["a", "b"], "num_followers": [followers] * 2})
    gpurec.fit(pair, weight="followers", device="cpu").similar(device="cpu")
gpurec.read(gpurec.synth(5_000))  # only this many ids are numbered by a kernel

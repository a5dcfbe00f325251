"""Compiles each kernel to machine code, for the very argument types that the host code passes."""

import re
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import gpurec
from gpurec.model.model import Model
from tests import corpora

pytest.importorskip("numba_cuda")

KERNELS = [
    "count_threads",
    "count_rows",
    "score_head",
    "score_tail",
    "top",
    "sums_at",
    "dots",
    "add_leaves",
]


@pytest.fixture(scope="module")
def launches(trained):
    """Every method runs on a strict card whose kernels do nothing, with the audit off."""
    from numba.cuda.typing.typeof import typeof

    from gpurec.kernels.cuda import jit, probe
    from tests.cuda import strict

    seen = {}

    def record(kernel, _blocks, *arguments):
        assert all(array.flags.c_contiguous for array in jit._arrays_in(arguments))
        seen.setdefault(kernel.__name__, set()).add((kernel, tuple(map(typeof, arguments))))

    record(probe.count_threads, 1, np.zeros(1, np.int32))
    with pytest.MonkeyPatch.context() as patch:
        strict.use(patch, record)
        patch.setattr("gpurec.scoring.audit.check", lambda *_, **__: None)
        model, queries = Model(trained.store), corpora.with_genres(40, first_pid=1000)
        for method in ("cosine", "title", "ranker"):
            model.recommend(queries, 5, method=method, device="cuda", deny=["t1"])
        model.recommend(model.playlists, 5, method="blend", device="cuda")
        model.similar(["t1"], device="cuda")
        far_apart = {"big": ["hit", "x"]} | {f"p{n}": [f"rare{n}", "x"] for n in range(8)}
        weighted = corpora.long_table(far_apart, num_followers={"big": 16e9})
        model = gpurec.fit(weighted, weight="followers", device="cpu")
        for method in ("cosine", "neighbors"):
            model.recommend(model.track_ids.to_pylist(), method=method, device="cuda")
        gpurec.fit(corpora.with_genres(40), extras="ranker", device="cuda")
    return seen


def test_these_are_all_the_kernels(launches):
    assert sorted(launches) == sorted(KERNELS)


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)], ids=str)
@pytest.mark.parametrize("name", KERNELS)
def test_it_compiles_without_spills(launches, name, capability):
    from cuda.core import Linker, LinkerOptions, ObjectCode

    from gpurec.kernels.cuda import jit

    card = SimpleNamespace(compute_capability=capability)
    for kernel, types in launches[name]:
        with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=card):
            ptx, _ = jit.cuda.compile_ptx(kernel.py_func, types, cc=capability)
        options = LinkerOptions(
            arch="sm_{}{}".format(*capability),
            max_register_count=jit.MOST_REGISTERS,
            ptxas_options=["-v"],
            verbose=True,
            no_cache=True,
        )
        linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
        assert bytes(linker.link("cubin").code).startswith(b"\x7fELF")
        log = linker.get_info_log()
        assert set(re.findall(r"(\d+) bytes spill stores", log)) == {"0"}, log
        # Float64 is for a score's last multiply, and for a query's threshold.
        uses_float64 = set(re.findall(r"^\s*(\w+)\.[\w.]*f64", ptx, re.MULTILINE))
        assert uses_float64 <= {"ld", "st", "mov", "cvt", "mul", "div", "max", "setp", "selp"}
        assert name in ("score_head", "score_tail", "top") or not uses_float64

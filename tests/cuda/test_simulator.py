"""Runs the contract suite on the real CUDA kernels and their host code, in the simulator."""

import pytest

from tests.conftest import ROOT, finish, start

pytest.importorskip("numba_cuda")


def test_the_contract_holds_in_the_simulator():
    settings = {"NUMBA_ENABLE_CUDASIM": "1", "TEST_DEVICE": "cuda"}
    suite = start(
        "-m",
        "pytest",
        "-q",
        "-x",
        "tests/contract",
        "tests/cuda/on_strict_card.py",
        env=settings,
        cwd=ROOT,
    )
    assert " passed" in finish(suite).out

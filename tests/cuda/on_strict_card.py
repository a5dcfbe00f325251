"""Run by `test_simulator`: the host code keeps the card's arrays apart from its own."""

import pytest

from gpurec.kernels.cuda import jit
from gpurec.model.model import Model
from tests.contract.test_lists import METHODS, QUERIES, model  # noqa: F401
from tests.cuda import strict


@pytest.mark.parametrize("method", METHODS)
def test_each_method_on_a_strict_card(model, monkeypatch, method):  # noqa: F811
    strict.use(monkeypatch, jit.launch)
    on_card, on_cpu = (
        Model(model.store).recommend(QUERIES, 30, method=method, device=device, deny=["a3"])
        for device in ("cuda", "cpu")
    )
    assert on_card == on_cpu

"""What a GPU does wrong must not be published."""

from dataclasses import replace

import pytest

import gpurec
from tests.corpora import F


@pytest.fixture
def model(device):
    if device == "cpu":
        pytest.skip("the CPU is the auditor")
    return gpurec.fit(F, device="cpu")


@pytest.mark.parametrize("method", ["cosine", "blend"])
@pytest.mark.parametrize("output", ["recs.parquet", "job/"])
def test_a_device_that_returns_zeros(model, monkeypatch, tmp_path, method, output):
    monkeypatch.setattr("gpurec.kernels.cuda.device.launch", lambda *_: None)
    with pytest.raises(gpurec.DeviceError, match="failed the CPU audit"):
        gpurec.recommend(model, {"q": ["a"]}, f"{tmp_path}/{output}", method=method, device="cuda")
    assert {path.name for path in tmp_path.rglob("*")} <= {"job", "_job.json"}


def test_a_sparse_product_of_zeros(model, monkeypatch):
    matrix = model.device("cuda").sparse.csr_matrix
    product = matrix.__matmul__
    monkeypatch.setattr(matrix, "__matmul__", lambda a, b: product(a, b) * (b.ndim == 1))
    with pytest.raises(gpurec.DeviceError, match="wrong sparse product"):
        model.recommend(["a"], method="cosine", engine="blocks", device="cuda")


def test_a_full_card(model, monkeypatch):
    card = model.device("cuda")
    monkeypatch.setattr(card, "_card", replace(card._card, free_bytes=lambda: 10))
    with pytest.raises(gpurec.DeviceError, match=r"has no room.*--device cpu"):
        model.recommend(["a"], method="cosine", device="cuda")


def test_several_cards_share_the_work(model, monkeypatch):
    """Every card is the same one here, but each is opened and given chunks as its own."""
    from gpurec.kernels.cuda import detect

    opened, open_card = [], detect.open_card
    monkeypatch.setattr(detect, "count_cards", lambda: 2)
    monkeypatch.setattr(detect, "open_card", lambda number: opened.append(number) or open_card(0))
    run = model.run(F, 3, method="cosine", device="cuda")
    found = [row for table in run for row in table.to_pylist()]
    assert found == model.recommend(F, 3, method="cosine", device="cpu").to_pylist()
    assert sorted(opened) == [0, 1]
    assert run.summary.device.endswith("x 2")

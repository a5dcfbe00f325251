import os

import pytest

from gpurec.kernels import plan


@pytest.fixture(params=[0, 2, 9, None], ids=lambda width: f"head={width}")
def head(request, monkeypatch):
    """Small corpora fit in the head, so this narrows it, and gives each repeated seed a row."""
    if request.param is not None:
        width = request.param
        monkeypatch.setattr(plan, "head_width", lambda index: min(width, len(index.popularity)))


@pytest.fixture(scope="session")
def simulated():
    """The simulator is a thousand times slower, so it gets fewer and smaller cases."""
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"

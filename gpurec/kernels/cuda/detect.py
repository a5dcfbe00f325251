"""Finds out whether a card works, which takes launching a kernel on it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gpurec.errors import DeviceError, cause
from gpurec.kernels.device import Device

if TYPE_CHECKING:
    from gpurec.kernels.cuda.device import Card

_INSTALL = "install gpurec's `cuda12` or `cuda13` extra, whichever nvidia-smi shows"


def open_card(number: int = 0) -> Device:
    """A card that has just run a kernel; the simulator if NUMBA_ENABLE_CUDASIM is set."""
    with _failing("the GPU libraries do not load", _INSTALL):
        from gpurec.kernels.cuda import jit, probe
        from gpurec.kernels.cuda.device import CudaDevice

        if not jit.SIMULATED:
            import cupy  # noqa: F401
    with _failing("no usable GPU", "check the driver with nvidia-smi"):
        card = _simulator() if jit.SIMULATED else _real_card(number)
    with _failing(f"a kernel does not compile or run on {card.name}", _INSTALL), card.current():
        probe.check(card.xp)
    return CudaDevice(card)


def count_cards() -> int:
    from gpurec.kernels.cuda import jit

    if jit.SIMULATED:
        return 1
    import cupy

    return int(cupy.cuda.runtime.getDeviceCount())


@contextmanager
def _failing(what: str, fix: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each layer of the stack has errors of its own
        raise DeviceError(f"{what} ({cause(error)}); {fix}") from error


def _simulator() -> "Card":
    from scipy import sparse

    from gpurec.kernels.cuda.device import Card

    return Card("simulator", np, sparse, 1, lambda: 2**30, np.asarray, nullcontext)


def _real_card(number: int) -> "Card":
    import cupy
    from cupyx.scipy import sparse

    from gpurec.kernels.cuda.device import Card

    # A small batch needs few blocks, which numba-cuda would remark on at each launch.
    warnings.filterwarnings("ignore", message=r".*Grid size \d+ will likely result")
    properties = cupy.cuda.runtime.getDeviceProperties(number)

    def free_bytes() -> int:
        pool = cupy.get_default_memory_pool()
        free = cupy.cuda.Device(number).mem_info[0] + pool.free_bytes()
        return int(min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free)

    # numba-cuda joins whichever context CuPy has made current in the thread.
    current = partial(cupy.cuda.Device, number)
    name, processors = properties["name"].decode(), properties["multiProcessorCount"]
    return Card(name, cupy, sparse, processors, free_bytes, cupy.asnumpy, current)

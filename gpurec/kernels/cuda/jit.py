"""The one place that imports numba-cuda, and the one way in which a kernel is launched."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from gpurec import kernel_cache

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 refers to it, and NumPy 2.5 removed it
    vars(np)["row_stack"] = np.vstack

import numba.cuda

__all__ = ["LANES", "SIMULATED", "TEAMS", "THREADS", "cuda", "kernel", "launch", "step"]

Function = TypeVar("Function", bound=Callable[..., Any])

SIMULATED = bool(numba.cuda.config.ENABLE_CUDASIM)


class _RunningKernel:
    """The simulator swaps `cuda` in a module's globals as each thread enters and leaves it,
    which is a race once steps live in several files. This asks for the running kernel instead.
    """

    def __getattr__(self, name: str) -> Any:
        from numba.cuda.simulator.kernel import _get_kernel_context

        return getattr(_get_kernel_context(), name)


cuda: Any = _RunningKernel() if SIMULATED else numba.cuda

THREADS = 4 if SIMULATED else 512
"""Threads to a block. The simulator runs each as a Python thread."""
LANES = 2 if SIMULATED else 16
"""Threads that share one playlist, so that they read its tracks together."""
TEAMS = THREADS // LANES
MOST_REGISTERS = 128
"""A thread may have no more, or a block would not fit on a processor."""
BLOCKS_PER_PROCESSOR = 2**16 // (THREADS * MOST_REGISTERS)

# The simulator runs one kernel at a time. On a card, a launch returns at once.
_LAUNCHING = threading.Lock()


def kernel(function: Callable[..., None]) -> Any:
    if SIMULATED:
        return numba.cuda.jit(function)
    return kernel_cache.cached(partial(cuda.jit, max_registers=MOST_REGISTERS), function)


def step(function: Function) -> Function:
    """A device function. Unlike the shared arithmetic, it may use `cuda.threadIdx`."""
    return function if SIMULATED else cast("Function", cuda.jit(function, device=True))


def launch(function: Any, blocks: int, *arguments: Any) -> None:
    """Numba would copy a host array over in silence, and compile anew for a strided one."""
    for array in _arrays_in(arguments):
        if not array.flags.c_contiguous or isinstance(array, np.ndarray) != SIMULATED:
            raise TypeError(f"{function.__name__} takes contiguous arrays on the device")
    if blocks:
        with _LAUNCHING:
            function[blocks, THREADS](*arguments)


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays_in(item)]
    return [value] if getattr(value, "ndim", 0) else []

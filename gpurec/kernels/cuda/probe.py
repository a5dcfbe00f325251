"""The smallest kernel that needs both compilers: CuPy's and numba-cuda's."""

from typing import Any

import numpy as np

from gpurec.data.rows import Array
from gpurec.kernels.cuda.jit import THREADS, cuda, kernel, launch


# One block, whose threads all add to one word.
@kernel
def count_threads(total: Array) -> None:
    cuda.atomic.add(total, 0, 1)


def check(xp: Any) -> None:
    total = xp.zeros(1, np.int32)
    launch(count_threads, 1, total)
    if int((total * 2)[0]) != 2 * THREADS:
        raise RuntimeError("a test kernel gave a wrong sum")

"""Where compiled kernels are kept."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import xxhash


@cache
def _digest() -> str:
    kernels = Path(__file__).parent
    sources = [*sorted(kernels.rglob("*.py")), kernels.parent / "data" / "rows.py"]
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))


def folder() -> str:
    """Numba notices a change to a kernel's own file only, so the folder is named for them all."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(os.environ.get("NUMBA_CACHE_DIR") or f"{home}/gpurec", _digest())


def cached(jit: Callable[..., Any], config: Any, function: Callable[..., Any]) -> Any:
    """`jit(function)`, compiled at first use and kept on disk where that is possible."""
    theirs, config.CACHE_DIR = config.CACHE_DIR, folder()
    try:
        return jit(function, cache=True)
    except RuntimeError:  # nowhere to write
        return jit(function)
    finally:
        config.CACHE_DIR = theirs

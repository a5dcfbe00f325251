"""Where compiled kernels are kept."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from numba import config
from numba.core.caching import UserProvidedCacheLocator


@cache
def _digest() -> str:
    package = Path(__file__).parent
    sources = [
        *sorted(package.glob("kernels/**/*.py")),
        package / "data/rows.py",
        package / "jit.py",
    ]
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))


def folder() -> str:
    """Numba notices a change to a kernel's own file only, so the folder is named for them all."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(os.environ.get("NUMBA_CACHE_DIR") or f"{home}/gpurec", _digest())


class Locator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Numba passes over a folder that it cannot write to, such as a container image's."""

    def ensure_cache_path(self) -> None:
        os.makedirs(self.get_cache_path(), exist_ok=True)


def cached(jit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """`jit(function)`, compiled at first use and kept on disk where that is possible."""
    theirs = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = folder(), f"{__name__}.Locator"
    try:
        compiled = jit(function, cache=True)
    except RuntimeError:  # no folder can be made
        return jit(function)
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = theirs
    save = compiled._cache.save_overload

    def save_if_possible(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    compiled._cache.save_overload = save_if_possible
    return compiled

"""The cores and memory that this process may use, and the one way that it uses threads."""

import operator
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from gpurec.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def usable_cores() -> int:
    """The host's cores, less what affinity and a container's quota withhold."""
    from joblib import cpu_count

    return int(cpu_count())


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    return threads or usable_cores()


@cache
def usable_memory() -> int:
    """Bytes that the machine has, or the container if that is less."""
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)


def memory_budget(memory: int | str | None) -> int:
    """Bytes, from a number or a size such as `8G` or `512MB`; by default half of what there is."""
    if memory is None:
        return usable_memory() // 2
    size = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", str(memory).strip().lower())
    if not size or float(size[1]) <= 0:
        raise InputError(f"memory is a size such as 8G or 512M, not {memory!r}")
    return int(float(size[1]) * 2 ** (10 * " kmgt".index(size[2] or " ")))


def check_fits(needed: float, memory: int | str | None, work: str) -> None:
    """Refuse work that cannot be done in pieces, before the system kills it."""
    budget = memory_budget(memory)
    if needed > budget:
        raise InputError(
            f"{work} needs over {needed / 2**20:,.0f} MiB, and the memory budget is "
            f"{budget / 2**20:,.0f} MiB; raise it with --memory"
        )


def ordered_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    ahead: int = 1,
) -> Iterator[Result]:
    """`map` on threads. It runs only a few items ahead of its consumer, to bound memory."""
    workers = thread_count(threads)
    running: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= workers + ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def at_once(threads: int | None, *jobs: Callable[[], Any]) -> list[Any]:
    """Each job's result. A thread that is free takes the next job."""
    if min(thread_count(threads), len(jobs)) <= 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(thread_count(threads)) as pool:
        return list(pool.map(operator.call, jobs))

"""The k largest of a stream of keys: fill a buffer, and partition it whenever it is full.

Callers carry the buffer's `size`, and the `floor` that a key has to pass.
"""

import numpy as np

from gpurec.data.rows import Array
from gpurec.kernels.arithmetic import key_of, threshold_of
from gpurec.kernels.cpu.jit import between, inlined, step

_RUN = 32  # one SIMD test passes over this many items


def new_buffer(k: int) -> Array:
    return np.zeros(2 * k + 64, np.int64)


@inlined
def offer(buffer: Array, size: int, floor: int, k: int, key: int) -> tuple[int, int]:
    buffer[np.uint64(size)] = key
    size += key > floor
    if size == len(buffer):
        return shrink(buffer, size, k)
    return size, floor


@step
def take_dense(sums: Array, scales: Array, unit: float, buffer: Array, k: int) -> tuple[int, int]:
    """Start the buffer with the k best of `sums * scales`, and zero the sums."""
    size, floor, threshold = 0, 0, 0.0
    for start in range(0, len(sums), _RUN):
        end, any_passes = min(start + _RUN, len(sums)), False
        for item in between(start, end):
            any_passes |= sums[item] * scales[item] > threshold
        if any_passes:
            for item in between(start, end):
                key = key_of(sums[item], scales[item], unit, item)
                size, floor = offer(buffer, size, floor, k, key)
            threshold = threshold_of(floor, unit)
    sums[:] = 0
    return shrink(buffer, size, k)


@step
def shrink(buffer: Array, size: int, k: int) -> tuple[int, int]:
    """Keep the k largest, in no order. The floor is the least of them, or 0 with fewer than k."""
    if size < k:
        return size, 0
    low, high = 0, size - 1
    while low < high:
        split = _partition(buffer, low, high)
        low, high = (split + 1 if split < k else low), (split - 1 if split >= k - 1 else high)
    return k, buffer[k - 1]


@inlined
def _partition(buffer: Array, low: int, high: int) -> int:
    """Larger keys go left of a pivot, without a branch that depends on them."""
    a, b, c = low + (high - low) // 4, (low + high) // 2, high - (high - low) // 4
    median = max(min(buffer[a], buffer[b]), min(max(buffer[a], buffer[b]), buffer[c]))
    chosen = a if buffer[a] == median else b if buffer[b] == median else c
    buffer[chosen] = buffer[high]
    split = np.uint64(low)
    for place in between(low, high):
        key = buffer[place]
        buffer[place] = buffer[split]
        buffer[split] = key
        split += np.uint64(key > median)
    buffer[high] = buffer[split]
    buffer[split] = median
    return np.int64(split)


@step
def emit(buffer: Array, size: int, keys: Array) -> None:
    """Fill a row of the result, which is k long, padding it with zeros."""
    size, _ = shrink(buffer, size, len(keys))
    for place in range(len(keys)):
        keys[place] = buffer[place] if place < size else 0

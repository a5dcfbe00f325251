"""What all the threads of a block do together: take the next query, and pick the k best keys."""

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.jit import Int
from gpurec.kernels.cuda.jit import THREADS, cuda, step

_DIGIT_BITS = 9
_DIGITS = 1 << _DIGIT_BITS
_KEY_BITS = 7 * _DIGIT_BITS

# A block's shared int32 words: a histogram, and then these.
_DIGIT, _WANTED, COUNT, _TURN = range(_DIGITS, _DIGITS + 4)
SHARED_WORDS = _DIGITS + 4


@step
def next_turn(counter: Array, shared: Array) -> Int:
    """The same number for the whole block, and another for every other block."""
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        shared[_TURN] = cuda.atomic.add(counter, 0, 1)
        shared[COUNT] = 0
    cuda.syncthreads()
    return np.int64(shared[_TURN])


@step
def take_count(shared: Array) -> Int:
    """How many things the block has listed with `shared[COUNT]`, which starts again at 0."""
    cuda.syncthreads()
    count = np.int64(shared[COUNT])
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        shared[COUNT] = 0
    cuda.syncthreads()
    return count


@step
def set_excluded(excluded: Rows, query: Int, array: Array, value: Int) -> None:
    """At those of the query's excluded items that the array reaches to."""
    first, end = excluded.offsets[query], excluded.offsets[query + 1]
    for place in range(first + cuda.threadIdx.x, end, THREADS):
        if excluded.items[place] < len(array):
            array[excluded.items[place]] = value
    cuda.syncthreads()


@step
def select(keys: Array, size: Int, best: Array, shared: Array) -> Int:
    """Copy the largest of `keys[:size]` to `best`, in no order, padded with zeros.

    Returns a floor that no key left behind reaches, or 0 if none was left.
    """
    floor = _find_floor(keys, size, len(best), shared)
    for place in range(cuda.threadIdx.x, size, THREADS):
        if keys[place] >= max(floor, 1):
            best[cuda.atomic.add(shared, COUNT, 1)] = keys[place]
    for place in range(take_count(shared) + cuda.threadIdx.x, len(best), THREADS):
        best[place] = 0
    cuda.syncthreads()
    return floor


@step
def _find_floor(keys: Array, size: Int, k: Int, shared: Array) -> Int:
    """Radix select, from the top digit down, until exactly k keys lie at or above the floor."""
    prefix, wanted, shift = np.int64(0), np.int64(k), _KEY_BITS
    while wanted:  # keys are distinct, so the last digit leaves none wanted
        shift -= _DIGIT_BITS
        for digit in range(cuda.threadIdx.x, _DIGITS, THREADS):
            shared[digit] = 0
        cuda.syncthreads()
        for place in range(cuda.threadIdx.x, size, THREADS):
            leading = keys[place] >> shift
            if keys[place] > 0 and leading >> _DIGIT_BITS == prefix:
                cuda.atomic.add(shared, leading & (_DIGITS - 1), 1)
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            chosen = _DIGITS - 1
            while chosen > 0 and shared[chosen] < wanted:
                wanted -= shared[chosen]
                chosen -= 1
            shared[_DIGIT] = chosen
            shared[_WANTED] = wanted if shared[chosen] > wanted else 0
        cuda.syncthreads()
        prefix = prefix << _DIGIT_BITS | np.int64(shared[_DIGIT])
        wanted = np.int64(shared[_WANTED])
    return prefix << shift

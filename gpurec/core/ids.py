"""Encodes, looks up and sorts ids. An id is text or an integer, and `"7"` is the same id as 7."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core.arrays import Array
from gpurec.core.resources import in_parallel

UNKNOWN = -1
_MIN_ROWS_FOR_THREADS = 100_000
_MIN_ROWS_FOR_KERNEL = 200_000
_TEXTS = (pa.string(), pa.large_string())


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the column as one contiguous array, without a copy if it already is one."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as strings, with null for an empty one."""
    values = contiguous(values)
    if pa.types.is_dictionary(values.type):
        if len(values) < len(values.dictionary):
            return as_text(values.dictionary_decode())
        return as_text(values.dictionary).take(values.indices)
    text = values.cast(pa.string())
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if empty.true_count else text


def may_hold(texts: pa.Array, characters: str) -> bool:
    """Tell quickly whether any text has one of these ASCII characters. A null's bytes count too."""
    _, offsets, data = texts.buffers()
    if not len(texts) or not data:
        return False
    ends = np.frombuffer(offsets, np.int32 if texts.type == pa.string() else np.int64)
    content = np.frombuffer(data, np.uint8)[ends[texts.offset] : ends[texts.offset + len(texts)]]
    return any((content == ord(character)).any() for character in characters)


def length_range(texts: pa.Array) -> tuple[int, int]:
    """Return the bytes in the shortest text and in the longest, or zeros if there is none."""
    shortest, longest = pc.min_max(pc.binary_length(texts)).values()
    return shortest.as_py() or 0, longest.as_py() or 0


def as_integers(ids: pa.Array) -> pa.Array | None:
    """Return the ids as int64, or None unless all are plain integers: `7`, but not `007`."""
    try:
        ids.slice(0, 16).cast(pa.int64())  # a failing cast is slow on a long array
        integers = ids.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return integers if integers.cast(ids.type).equals(ids) else None


def number(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """Return the distinct values in order of appearance, and each value's index among them.

    This is dictionary encoding, like `pandas.factorize`. A null gets `UNKNOWN`.
    """
    if _needs_kernel(values):
        from gpurec.core import numbering  # Numba is slow to import

        texts = contiguous(values.cast(pa.large_string()))
        firsts, numbers = numbering.number(texts)
        distinct = texts if len(firsts) == len(texts) else texts.take(firsts)
        return distinct.cast(values.type), numbers
    encoded = contiguous(pc.dictionary_encode(values))
    return encoded.dictionary, encoded.indices.fill_null(UNKNOWN).to_numpy()


def numbers_only(values: pa.Array | pa.ChunkedArray) -> Array:
    """Return the indices that `number` gives, without copying the distinct values."""
    if not _needs_kernel(values):
        return number(values)[1]
    from gpurec.core import numbering

    return numbering.number(contiguous(values.cast(pa.large_string())))[1]


def _needs_kernel(values: pa.Array | pa.ChunkedArray) -> bool:
    return values.type in _TEXTS and len(values) >= _MIN_ROWS_FOR_KERNEL


def look_up(ids: pa.Array, vocabulary: pa.Array) -> Array:
    """Return each id's index in a vocabulary of distinct ids, or `UNKNOWN`."""
    if ids.type != vocabulary.type:
        ids, vocabulary = ids.cast(pa.string()), vocabulary.cast(pa.string())
    if min(len(ids), len(vocabulary)) >= _MIN_ROWS_FOR_KERNEL:
        codes = numbers_only(pa.chunked_array([vocabulary, ids]))[len(vocabulary) :]
        return np.where(codes < len(vocabulary), codes, UNKNOWN)
    # Hashing the shorter side keeps the table in cache.
    if len(ids) >= len(vocabulary):
        found: Array = pc.index_in(ids, vocabulary).fill_null(UNKNOWN).to_numpy()
        return found
    distinct, codes = number(ids)
    hits = pc.index_in(vocabulary, distinct)
    indices = np.full(len(distinct) + 1, UNKNOWN, np.int32)
    indices[hits.drop_null().to_numpy()] = pc.indices_nonzero(hits.is_valid()).to_numpy()
    return indices[codes]


def take_or_null(values: pa.Array, indices: Array) -> pa.Array:
    """Return `values[indices]`, with null where an index is `UNKNOWN`."""
    return values.take(_with_nulls(indices))


def _with_nulls(indices: Array) -> pa.Array:
    return pa.array(indices, mask=indices == UNKNOWN if indices.min(initial=0) == UNKNOWN else None)


def order(ids: pa.Array) -> Array:
    """Return the permutation that sorts ids: by value if all are integers, otherwise as text."""
    integers = as_integers(ids)  # an empty array counts as integers
    if integers is not None:
        return np.argsort(integers.to_numpy())
    # Eight bytes after the shared prefix settle nearly every comparison, as an integer.
    low, high = (bound.as_py().encode() for bound in pc.min_max(ids).values())
    shared = next((n for n, (a, b) in enumerate(zip(low, high, strict=False)) if a != b), len(low))
    prefixes = pc.binary_slice(ids.cast(pa.binary()), shared, shared + 8)
    if pc.min(pc.binary_length(prefixes)).as_py() < 8:
        prefixes = pc.binary_slice(pc.binary_join_element_wise(prefixes, bytes(8), b""), 0, 8)
    keys = np.frombuffer(prefixes.buffers()[2], ">u8", len(ids)).astype(np.uint64)
    permutation = np.argsort(keys)
    if np.diff(keys[permutation]).all():
        return permutation
    return np.asarray(pc.sort_indices(ids), np.int64)


def inverse(permutation: Array) -> Array:
    """Return the inverse of a permutation."""
    indices = np.empty(len(permutation), np.int32)
    indices[permutation] = np.arange(len(permutation), dtype=np.int32)
    return indices


def take_encoded(
    values: pa.Array | pa.ChunkedArray, indices: Array, distinct: bool = True
) -> pa.Array:
    """Return `values[indices]` as `take_or_null` does, but with text dictionary-encoded.

    Pass `distinct=False` if `values` may repeat, since the dictionary must not.
    """
    values = contiguous(values)
    if not pa.types.is_string(values.type):
        return take_or_null(values, indices)
    if not distinct:
        values, codes = number(values)
        indices = np.append(codes, np.int32(UNKNOWN))[indices]
    nullable = _with_nulls(indices.astype(np.int32, copy=False))
    return pa.DictionaryArray.from_arrays(nullable, values, safe=False)


def plain(table: pa.Table) -> pa.Table:
    """Return the table with its dictionary-encoded columns decoded."""

    def decode(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not pa.types.is_dictionary(column.type):
            return column
        return column.cast(column.type.value_type)

    return pa.table(list(map(decode, table.columns)), table.column_names)


def rows_at(table: pa.Table, rows: Array, threads: int | None = None) -> pa.Table:
    """Return `table.take(rows)`. For many rows, the columns are taken on separate threads."""
    if len(rows) < _MIN_ROWS_FOR_THREADS:
        return table.take(rows)
    columns = in_parallel(threads, *(partial(column.take, rows) for column in table.columns))
    return pa.table(columns, table.column_names)

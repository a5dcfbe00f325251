"""Playlists that are already in Python: frames, sparse matrices, and lists of ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gpurec.data.parts import Part
from gpurec.data.readers import columns, json_lines, tables
from gpurec.data.readers.options import ReadOptions, Task
from gpurec.errors import InputError

_ROWS_PER_PART = 1_000_000


def tasks(data: Any, options: ReadOptions) -> Iterator[Task]:
    table = _as_table(data)
    table = tables.standard(table, columns.resolve(table.column_names, options))

    def convert(start: int) -> list[Part]:
        return [tables.to_part(without_views(table.slice(start, _ROWS_PER_PART)), options)]

    return (partial(convert, start) for start in range(0, len(table), _ROWS_PER_PART))


def _as_table(data: Any) -> pa.Table:
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    if hasattr(data, "to_arrow"):  # cuDF
        return data.to_arrow()
    if hasattr(data, "tocsr"):
        return _of_matrix(
            data.get() if hasattr(data, "get") and not hasattr(data, "keys") else data
        )
    if isinstance(data, Mapping):
        if "pid" in data and "track_uri" in data:
            return pa.table({name: json_lines.to_array(list(data[name])) for name in data})
        return _of_lists(list(data), data.values())
    if not isinstance(data, Iterable):
        raise InputError(f"cannot read playlists from {type(data).__name__}")
    lists = list(data)
    if lists and isinstance(lists[0], Mapping):
        return of_records(lists)
    lists = [lists] if lists and _is_id(lists[0]) else lists
    return _of_lists(list(range(len(lists))), lists)


def of_records(records: Sequence[Mapping[str, Any]]) -> pa.Table:
    keys = dict.fromkeys(key for row in records for key in row)
    return pa.table({key: json_lines.to_array([row.get(key) for row in records]) for key in keys})


def _is_id(value: Any) -> bool:
    return isinstance(value, str | int | np.integer)


def _of_lists(pids: list[Any], lists: Iterable[Any]) -> pa.Table:
    tracks = json_lines.to_array([[ids] if _is_id(ids) else list(ids) for ids in lists])
    return pa.table({"pid": json_lines.to_array(pids), "track_uri": tracks})


def _of_matrix(matrix: Any) -> pa.Table:
    """A row's number is its pid and a column's its track id; every nonzero counts alike."""
    matrix = matrix.tocsr(copy=True)
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    tracks = pa.LargeListArray.from_arrays(matrix.indptr.astype(np.int64), matrix.indices)
    return pa.table({"pid": np.arange(matrix.shape[0]), "track_uri": tracks})


def without_views(table: pa.Table) -> pa.Table:
    """Polars hands over string views, which many of Arrow's functions do not take."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_large_list(kind):
            return pa.large_list(plain(kind.value_type))
        if pa.types.is_dictionary(kind):
            return pa.dictionary(pa.int32(), plain(kind.value_type))
        if pa.types.is_struct(kind):
            return pa.struct([(field.name, plain(field.type)) for field in kind])
        return pa.string() if kind == pa.string_view() else kind

    return table.cast(pa.schema([(field.name, plain(field.type)) for field in table.schema]))

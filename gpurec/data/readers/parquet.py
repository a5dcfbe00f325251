"""Parquet, a row group to a task."""

import threading
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from gpurec.data.parts import Part
from gpurec.data.readers import columns, rapids, tables
from gpurec.data.readers.options import ReadOptions, Task
from gpurec.data.readers.sources import COMPRESSIONS, Source

_ROWS_PER_PART = 1_100_000
_BYTES_PER_CODE = 3
_ONE_AT_A_TIME = threading.Lock()


def tasks(source: Source, options: ReadOptions) -> Iterator[Task]:
    packed = source.member or source.path.suffix.lower() in COMPRESSIONS
    stored = source.read() if packed else str(source.path)
    with pq.ParquetFile(stored) as file:
        header, metadata = file.schema_arrow.names, file.metadata
        is_flat = not any(pa.types.is_nested(field.type) for field in file.schema_arrow)
    names = {name: header[at] for name, at in columns.of_file(header, source, options).items()}
    coded = _in_dictionaries(metadata, set(names.values()))

    def read(groups: list[int]) -> list[Part]:
        if options.frames and not packed and is_flat:
            with _ONE_AT_A_TIME:
                table = rapids.read_row_groups(stored, groups, names, options.frames)
            return [tables.to_part(table, options)]
        with pq.ParquetFile(stored, metadata=metadata, read_dictionary=coded) as file:
            batches = file.iter_batches(_ROWS_PER_PART, groups, list(set(names.values())), False)
            return [
                tables.to_part(pa.table({ours: batch[n] for ours, n in names.items()}), options)
                for batch in batches
            ]

    groups, rows = [], 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= _ROWS_PER_PART // 2 or group == metadata.num_row_groups - 1:
            yield partial(read, groups)
            groups, rows = [], 0


def _in_dictionaries(metadata: pq.FileMetaData, wanted: set[str]) -> list[str]:
    """The text columns that the file keeps in dictionaries, and that are best left in them.

    A writer whose dictionary overflows goes on in plain text, which Arrow would hash, slowly.
    """
    if not metadata.num_row_groups:
        return []
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in wanted
        and chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and _dictionary_holds_all(chunk)
    ]


def _dictionary_holds_all(chunk: pq.ColumnChunkMetaData) -> bool:
    after_dictionary = (
        chunk.total_compressed_size - chunk.data_page_offset + chunk.dictionary_page_offset
    )
    return after_dictionary <= _BYTES_PER_CODE * chunk.num_values

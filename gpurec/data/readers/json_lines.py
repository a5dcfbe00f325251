"""JSON Lines, long or with a playlist to a line."""

import codecs
import io
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from gpurec import limits
from gpurec.data.parts import Part
from gpurec.data.readers import columns, tables
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions, Task
from gpurec.data.readers.sources import Source
from gpurec.errors import InputError, cause

Record = dict[str, Any]

_BYTES_PER_PART = 2**24


def tasks(source: Source, options: ReadOptions) -> Iterator[Task]:
    first_line = 1
    keys: dict[str, None] = {}  # a key that is left out for a whole block is still a column
    with io.BufferedReader(source.open()) as stream:
        while block := stream.read(_BYTES_PER_PART):
            rest = stream.readline(limits.ROW_BYTES)
            if len(rest) == limits.ROW_BYTES:
                raise InputError(f"a row is over the limit of {limits.ROW_BYTES // 2**20} MiB")
            block = (block + rest).removeprefix(codecs.BOM_UTF8)
            skipped: Counter[str] = Counter()
            decoded = _decode(block, first_line, options, skipped)
            first_line += block.count(b"\n")
            table = to_table(decoded, source, options, keys)
            yield partial(_convert, table, options, skipped)
    if not keys:
        raise NotPlaylistsError("the file is empty")


def records(source: Source) -> list[Record]:
    """The whole of a small file."""
    return _decode(bytes(source.read()).removeprefix(codecs.BOM_UTF8), 1, ReadOptions(), Counter())


def to_table(
    records: list[Record], source: Source, options: ReadOptions, keys: dict[str, None]
) -> pa.Table:
    for layout in dict.fromkeys(map(tuple, records)):
        keys |= dict.fromkeys(layout)
    header = list(keys)
    found = columns.of_file(header, source, options)
    return pa.table(
        {name: to_array([row.get(header[at]) for row in records]) for name, at in found.items()}
    )


def to_array(values: list[Any]) -> pa.Array:
    """Python values as a column. Integers among text, or past 64 bits, become text."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        lists = any(isinstance(value, list) for value in values)
        return pa.array(
            [_as_text([v] if lists and isinstance(v, str | int) else v) for v in values]
        )


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return None if value is None else str(value)


def _convert(table: pa.Table, options: ReadOptions, skipped: Counter[str]) -> list[Part]:
    return [tables.to_part(table, options, skipped)]


def _decode(
    block: bytes, first_line: int, options: ReadOptions, skipped: Counter[str]
) -> list[Record]:
    import msgspec

    decoder = msgspec.json.Decoder(Record)
    try:
        return decoder.decode_lines(block)
    except (msgspec.DecodeError, UnicodeError):
        records = []
    for number, line in enumerate(block.splitlines(), first_line):
        try:
            records += [decoder.decode(line)] if line.strip() else []
        except (msgspec.DecodeError, UnicodeError) as error:
            options.reject(skipped, f"line {number}: {cause(error)}")
    return records

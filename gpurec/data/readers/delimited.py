"""CSV and TSV as people save them: any common separator, a title above, empty rows.

Arrow parses. Python's stricter `csv` takes over where rows have to be told apart: to name
the line of a malformed row, to skip such rows, or for spaces between a comma and a quote.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpurec import limits
from gpurec.data.parts import Part
from gpurec.data.readers import columns, exportify, tables
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions, Task
from gpurec.data.readers.sources import Source
from gpurec.data.spreadsheet import unescaped
from gpurec.errors import InputError

_SEPARATORS = ",\t;|"
_LINES_SEARCHED = 50
_ROWS_PER_PART = 200_000

csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    lines_above_rows: int
    first_row: list[str]
    padded: bool


def tasks(source: Source, options: ReadOptions) -> Iterator[Task]:
    layout = _find_layout(source, options)
    export = exportify.recognise(layout.header, layout.first_row, options)
    found = export or columns.of_file(layout.header, source, options)

    def convert(table: pa.Table, skipped: Counter[str]) -> list[Part]:
        table = _without_headers(table, layout.header)
        table = pa.table({name: _cleaned(table[str(place)]) for name, place in found.items()})
        table = exportify.as_playlist(table, source, options, skipped) if export else table
        return [tables.to_part(table, options, skipped, typed=bool(export))]

    careful = options.skip_bad_rows or layout.padded or export
    parse = _parse_strictly if careful else _parse_quickly
    for table, skipped in parse(source, layout, sorted(set(found.values())), options):
        yield partial(convert, table, skipped)


def whole_table(source: Source) -> pa.Table | None:
    """Every column of a small file, or None if it has no header that names a known one."""
    options = ReadOptions()
    try:
        layout = _find_layout(source, options)
    except NotPlaylistsError:
        return None
    export = exportify.recognise(layout.header, layout.first_row, options)
    if not (export or columns.familiarity(layout.header, options)):
        return None
    names = {at: name for name, at in export.items()} if export else dict(enumerate(layout.header))
    parsed = _parse_strictly(source, layout, list(names), options)
    table = pa.concat_tables(table for table, _ in parsed)
    return pa.table([_cleaned(column) for column in table.columns], list(names.values()))


def only_cells(lines: list[str]) -> list[str]:
    """The one cell on each line of a CSV that has no header."""
    rows = [[cell for cell in _cells(line.strip(_SEPARATORS), ",") if cell] for line in lines]
    if any(len(row) > 1 for row in rows):
        raise InputError("several columns need a header, such as pid,track_uri")
    cells = pa.chunked_array([[row[0] for row in rows if row]], pa.string())
    return list(unescaped(cells).to_pylist())


def _lines(source: Source) -> Iterator[str]:
    with io.TextIOWrapper(source.open(), "utf-8-sig", newline="") as text:
        while line := text.readline(limits.ROW_BYTES):
            if len(line) == limits.ROW_BYTES:
                raise InputError(f"a row is over the limit of {limits.ROW_BYTES // 2**20} MiB")
            yield line


def _find_layout(source: Source, options: ReadOptions) -> _Layout:
    """The header is the line, and the separator the one, that gives most known names."""
    lines = list(islice(_lines(source), _LINES_SEARCHED))
    splits = [
        (number, separator, _cells(line, separator))
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
        if line.strip(_SEPARATORS + ' "\r\n')
    ]
    if not splits:
        raise NotPlaylistsError("the file is empty")

    def merit(split: tuple[int, str, list[str]]) -> tuple[int, int, int, int]:
        number, _, cells = split
        known = columns.familiarity(cells, options)
        certainty = 2 if exportify.is_translated(cells) else min(known, 2)
        return certainty, -number if certainty else 0, known, sum(map(bool, cells))

    number, separator, header = max(splits, key=merit)
    rows = [line for line in lines[number + 1 :] if line.strip(separator + " \r\n")]
    padded = any(re.search(rf'(^|{re.escape(separator)}) +"', line) for line in rows)
    first_row = _cells(rows[0], separator) if rows else []
    return _Layout(separator, header, number + 1, first_row, padded or not rows)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


_Parsed = Iterator[tuple[pa.Table, Counter[str]]]


def _parse_quickly(
    source: Source, layout: _Layout, places: list[int], options: ReadOptions
) -> _Parsed:
    names = [str(place) for place in range(len(layout.header))]
    # The last column is where an open quote can swallow rows and leave the count right.
    wanted = list(dict.fromkeys([*map(str, places), names[-1]]))
    blank = layout.separator + " \t"
    check = cache(partial(_check, source, layout, options))
    try:
        with source.open() as stream:
            batches = pyarrow.csv.open_csv(
                _EndingInNewline(stream),
                pyarrow.csv.ReadOptions(
                    block_size=2 * limits.ROW_BYTES,
                    skip_rows=layout.lines_above_rows,
                    column_names=names,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), include_columns=wanted
                ),
            )
            for batch in batches:
                if any(_spans_lines(column) for column in batch.columns):
                    check()
                yield pa.table(batch), Counter()
    except pa.ArrowInvalid:
        check()
        raise


class _EndingInNewline:
    """With a last newline, a file that is cut off inside a quote has a cell that spans lines."""

    closed = False

    def __init__(self, stream: pa.NativeFile) -> None:
        self._stream, self._ending = stream, b"\n"

    def read(self, size: int) -> bytes:
        if block := self._stream.read(size):
            return block
        block, self._ending = self._ending, b""
        return block


def _spans_lines(column: pa.Array) -> bool:
    text = bytes(column.buffers()[2] or b"")
    return b"\n" in text or b"\r" in text


def _check(source: Source, layout: _Layout, options: ReadOptions) -> None:
    for _ in _strict_rows(source, layout, options, Counter()):
        pass


def _parse_strictly(
    source: Source, layout: _Layout, places: list[int], options: ReadOptions
) -> _Parsed:
    skipped: Counter[str] = Counter()
    rows = _strict_rows(source, layout, options, skipped)
    while True:
        batch = list(islice(rows, _ROWS_PER_PART))
        cells = {str(at): pa.array([row[at] for row in batch], pa.string()) for at in places}
        yield pa.table(cells), skipped.copy()
        skipped.clear()
        if len(batch) < _ROWS_PER_PART:
            return


def _strict_rows(
    source: Source, layout: _Layout, options: ReadOptions, skipped: Counter[str]
) -> Iterator[list[str]]:
    """Sound rows. After a malformed one, reading starts again on the line below its first."""
    lines = islice(_lines(source), layout.lines_above_rows, None)
    again: list[str] = []
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.pop() if again else next(lines, ""):
            taken.append(line)
            yield line

    number, width = layout.lines_above_rows + 1, len(layout.header)
    while True:
        try:
            for row in csv.reader(
                feed(), delimiter=layout.separator, strict=True, skipinitialspace=True
            ):
                if any(cell.strip() for cell in row):
                    if len(row) != width:
                        raise csv.Error(f"{len(row)} cells where the header has {width}")
                    yield row
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            problem = str(error) if "cells" in str(error) else "a quote is not closed properly"
            options.reject(skipped, f"line {number}: {problem}")
            again.extend(reversed(taken[1:]))
            number += 1
            taken.clear()


def _without_headers(table: pa.Table, header: list[str]) -> pa.Table:
    """Files that were joined end to end repeat their header."""
    repeats = None
    for place in table.column_names:
        same = pc.equal(pc.utf8_trim(table[place], " \ufeff"), header[int(place)].strip())
        repeats = same if repeats is None else pc.and_(repeats, same)
        if not pc.any(repeats).as_py():
            return table
    return table.filter(pc.invert(repeats))


def _cleaned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = unescaped(pc.ascii_trim(cells, " "))
    empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells

"""The verbs that only read or write playlists: `read`, `convert` and `synth`."""

from pathlib import Path
from typing import overload

import pyarrow as pa

from gpurec.api.types import Columns, Data, Memory, PathLike
from gpurec.core import ids, progress
from gpurec.core.choices import CORPUS_FORMATS
from gpurec.core.entry_columns import OPTIONAL_ENTRY_COLUMNS
from gpurec.core.errors import InputError, OutputError, check_choice
from gpurec.core.playlists import Playlists
from gpurec.io import atomic, remote, slices, synthetic, writers
from gpurec.io.layout import is_bookkeeping
from gpurec.io.readers import ReadOptions, read_playlists


def read(
    data: Data,
    *,
    columns: Columns = None,
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: Memory = None,
) -> Playlists:
    """Read playlists from any input. Every other call takes the result.

    Args:
        data: Paths or URLs, a frame, a sparse matrix, lists or a dict of ids, or a model.
        columns: Standard columns, each with the file's name for it or its number from 1.
        encoding: The encoding of text that is not UTF-8, UTF-16 or Windows-1252.
        skip_bad_rows: Skip and count malformed rows, instead of stopping at the first.
        threads: By default there is one for each core.
        memory: A budget in bytes, or a size such as `8G`. By default it is half of what there is.
    """
    return read_playlists(
        data,
        ReadOptions(
            columns or {},
            skip_bad_rows,
            threads,
            memory,
            encoding,
            entry_columns=OPTIONAL_ENTRY_COLUMNS,
        ),
    )


def convert(
    data: Data,
    output: PathLike,
    *,
    columns: Columns = None,
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: Memory = None,
) -> Playlists:
    """Write any input as the standard Parquet table."""
    location = remote.location(output)
    if Path(location).suffix.lower() != ".parquet" and not remote.is_stdout(location):
        raise InputError(f"{output}: the standard table's name has to end in .parquet")
    playlists = read_playlists(
        data,
        ReadOptions(
            columns or {},
            skip_bad_rows,
            threads,
            memory,
            encoding,
            spill=True,
            entry_columns=OPTIONAL_ENTRY_COLUMNS,
        ),
    )
    atomic.check_apart(location, playlists.files)
    with progress.task("Writing"):
        writers.write(playlists.tables(), location)
    return playlists


@overload
def synth(playlists: int, output: None = None, *, seed: int = 0) -> pa.Table: ...
@overload
def synth(
    playlists: int,
    output: PathLike,
    *,
    seed: int = 0,
    layout: str | None = None,
    threads: int | None = None,
) -> None: ...
def synth(
    playlists: int,
    output: PathLike | None = None,
    *,
    seed: int = 0,
    layout: str | None = None,
    threads: int | None = None,
) -> pa.Table | None:
    """MPD-shaped playlists: as a table, or written to a file or to a folder of JSON slices."""
    tables = synthetic.generate(playlists, seed, threads)
    if output is None:
        return pa.concat_tables(map(ids.plain, tables))
    location = remote.location(output)
    layout = layout or (
        "parquet" if Path(location).suffix or remote.is_stdout(location) else "slices"
    )
    check_choice("format", layout, CORPUS_FORMATS)
    with progress.task("Generating", -(-playlists // synthetic.CHUNK)) as advance:
        counted = (advance(1) or table for table in tables)
        if layout == "parquet":
            writers.write(counted, location)
        elif remote.is_file(location) or not all(map(is_bookkeeping, remote.files_under(location))):
            raise OutputError(f"{location}: is not empty; slices go into a new folder")
        else:
            slices.write(map(ids.plain, counted), location)
    return None

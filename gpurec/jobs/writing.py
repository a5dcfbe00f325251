"""`recommend` as a verb of its own: results go to a file or a folder, and not into memory."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from gpurec.choices import FOLDER_FORMATS
from gpurec.data import atomic, ids, remote, writers
from gpurec.data.readers import Data
from gpurec.data.remote import Place
from gpurec.errors import InputError, OutputError, check_choice
from gpurec.jobs.job import Job, parse_shard
from gpurec.model.model import Model, load
from gpurec.model.request import Options
from gpurec.model.run import Run, Summary

_LONGEST_NAME = 60


def recommend(
    model: Model | str | os.PathLike[str],
    queries: Data,
    output: str | os.PathLike[str],
    k: int = 500,
    *,
    overwrite: bool = False,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    folder_format: str = "parquet",
    **options: Unpack[Options],
) -> Summary:
    """Stream recommendations to a file, or to a folder as a job that can be resumed.

    `queries=None` stands for the model's own playlists, each without its own vote.
    """
    place, own_shard = remote.place(output), parse_shard(shard)
    check_choice("format", folder_format, FOLDER_FORMATS)
    is_job = _is_folder(output) and folder_format == "parquet"
    if not is_job and (shard or scheduler):
        raise InputError("--shard and --scheduler write a folder of Parquet: give -o DIR/")
    if not _is_folder(output):
        writers.writer_for(place)

    model = model if isinstance(model, Model) else load(model)
    run = model.run(model.playlists if queries is None else queries, k, **options)
    atomic.check_apart(place, run.inputs())
    if is_job:
        Job(run, place, overwrite).work(own_shard, scheduler)
    elif _is_folder(output):
        _write_m3u_files(run, place, overwrite)
    else:
        writers.write(run, place)
    return run.summary


def _is_folder(output: str | os.PathLike[str]) -> bool:
    path = Path(output)
    return os.fspath(output).endswith(("/", os.sep)) or not path.suffix or path.is_dir()


def _write_m3u_files(run: Run, folder: Place, overwrite: bool) -> None:
    """A file for each query, named after its pid."""
    taken: set[str] = set()
    files = {}
    for pid in run.queries.pids.to_pylist():
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", str(pid))[:_LONGEST_NAME].strip(". ") or "_"
        name, number = stem, 1
        while name.casefold() in taken:
            name = f"{stem} ({(number := number + 1)})"
        taken.add(name.casefold())
        files[pid] = file = remote.child(folder, f"{name}.m3u8")
        if remote.is_file(file):
            atomic.check_apart(file, run.inputs())
            if not overwrite:
                raise OutputError(f"{file}: exists; --overwrite replaces it")
    for table in run:
        for own in _each_list(ids.plain(table)):
            writers.write([own], files[own["pid"][0].as_py()])


def _each_list(table: pa.Table) -> Iterable[pa.Table]:
    starts = (table["rank"].to_numpy() == 1).nonzero()[0].tolist()
    return (table[start:end] for start, end in zip(starts, [*starts[1:], len(table)], strict=False))

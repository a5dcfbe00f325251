"""Runs the tasks of a read on all cores, joins what they return, and sums the read up."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpurec.core import memory, progress, summary
from gpurec.core.errors import InputError, warn
from gpurec.core.playlists import Playlists
from gpurec.core.resources import check_fits, memory_budget, ordered_map, thread_count
from gpurec.core.summary import ReadSummary
from gpurec.io import attributes
from gpurec.io.builder import PlaylistsBuilder
from gpurec.io.readers import columns, exports, formats, pages, sources, tasks
from gpurec.io.readers.inputs import (
    Data,
    LocalCopies,
    blaming,
    check_complete,
    local_copies,
    locations,
)
from gpurec.io.readers.options import ReadOptions
from gpurec.io.readers.sources import Source
from gpurec.io.readers.tasks import Outcome, Task
from gpurec.io.remote import Location

_DOCUMENTS_WORTH_PROCESSES = 4
_COPIES_OF_TRACKS = 2.5
_TASKS_AHEAD = 8  # so that decoding goes on while the collector folds
_BYTES_PER_TASK_AHEAD = 2**29
_SMALL_FILES_PER_TASK = 200


def read_playlists(data: Data, options: ReadOptions | None = None) -> Playlists:
    """Read playlists from anything that holds them; see docs/inputs.md."""
    if isinstance(own := getattr(data, "playlists", data), Playlists):  # a model has them too
        return own
    options = options or ReadOptions()
    options = replace(options, threads=memory.threads_within(options.threads, options.memory))
    collector, parts, rows = PlaylistsBuilder(options.spill, options.threads, options.memory), [], 0
    with started(data, options) as read, progress.task("Reading") as advance:
        for file, argument, part in read.results():
            parts.append(part)
            rows += 0 if options.spill else len(part.items)
            collector.add(part, file, argument)
            tracks = 0 if options.spill else _COPIES_OF_TRACKS * collector.track_bytes
            check_fits(
                rows * options.bytes_per_entry + tracks, options.memory, f"reading {argument}"
            )
            memory.release(options.memory)
            advance(len(part.items))
        if not any(len(part.details) for part in parts):
            skips = read.summary(0, 0, with_remedies=True).skips()
            raise InputError("; ".join([f"{read.name}: no playlists", *skips]))
        settled = exports.settled([part.details["pid"].combine_chunks() for part in parts])
        for part, pids in zip(parts, settled, strict=True):
            part.details = part.details.set_column(0, "pid", pids)
        playlists = collector.finish(options.sorts_tracks)
        if options.spill and read.files:  # Arrow would hold on to it for the whole run
            pa.default_memory_pool().release_unused()
        kept = attributes.names_in(playlists.details)
        done = read.report(len(playlists), len(playlists.entries.items), kept)
        return replace(playlists, files=read.files, summary=done)


@contextmanager
def started(data: Data, options: ReadOptions) -> Iterator["Read"]:
    with local_copies(data) as copies:
        read = Read(data, copies, options)
        try:
            yield read
        finally:
            read.close()


class Read:
    """One pass over some input, for playlists, rules or pids."""

    def __init__(self, data: Data, copies: LocalCopies, options: ReadOptions) -> None:
        self._data, self._copies = data, copies
        self._options = replace(options, root=_root(copies.paths, options.root))
        self.name = summary.listed(map(str, locations(data))) or tasks.IN_MEMORY
        self._total = Outcome()
        self._seen: set[tuple[str, str]] = set()
        self._documents = 0
        self._processes: tuple[Executor, Future[Any]] | None = None

    @property
    def files(self) -> tuple[Location, ...]:
        return tuple(map(self._copies.origin, dict.fromkeys(s.path for s in self._total.read)))

    def results(self) -> Iterator[tuple[str, str, Any]]:
        """Yield each result, with its file and the argument that this was found under."""
        options, paths = self._options, self._copies.paths
        if not paths:
            yield from self._run((tasks.IN_MEMORY, t) for t in tasks.of_object(self._data, options))
            return
        first = replace(options, needs_pid=options.purpose == "playlists")
        yield from self._run(self._tasks(self._sources(paths), first))
        # A table without pids is a playlist, unless it lies beside tables that have them.
        waiting, self._total.without_pids = self._total.without_pids, []
        if any(mapping.names_playlists for mapping in self._total.tally.mappings):
            self._total.skipped |= dict.fromkeys(map(str, waiting), "no pid column")
        else:
            yield from self._run(self._tasks(((self.name, own) for own in waiting), options))

    def summary(
        self, playlists: int, entries: int, kept: Iterable[str] = (), with_remedies: bool = False
    ) -> ReadSummary:
        total = self._total
        taken, ignored = columns.summarised(total.tally.mappings, kept)
        skipped = {
            self._copies.restore(file): why
            if with_remedies
            else why.partition(" among ")[0].partition(";")[0]
            for file, why in sorted(total.skipped.items())
        }
        left_out = total.tally.skipped + pages.missing_rows(total.tally)
        rows, notes = (dict(sorted((+own).items())) for own in (left_out, total.tally.notes))
        root = str(self._options.root) if total.tally.has_paths else None
        return ReadSummary(
            self.name,
            len(total.read),
            playlists,
            entries,
            taken,
            ignored,
            skipped,
            rows,
            notes,
            root,
        )

    def report(self, playlists: int, entries: int, kept: Iterable[str] = ()) -> ReadSummary:
        """Sum the read up, and warn of what it left out. `kept` names the attributes."""
        done = self.summary(playlists, entries, kept)
        for skip in done.skips():
            warn(skip)
        if self._copies.paths:
            summary.record(done)
        return done

    def close(self) -> None:
        if self._processes:
            self._processes[0].shutdown(wait=False)

    def _run(self, jobs: Iterable[tuple[str, Task]]) -> Iterator[tuple[str, str, Any]]:
        def perform(job: tuple[str, Task]) -> tuple[str, Outcome]:
            return job[0], job[1]().fingerprinted()

        options, total = self._options, self._total
        spare = memory_budget(options.memory) // _BYTES_PER_TASK_AHEAD
        ahead = 1 if options.spill else min(max(spare, 1), _TASKS_AHEAD)
        for argument, outcome in ordered_map(perform, jobs, options.threads, ahead):
            total.add(replace(outcome, results=[]))
            for file, result in outcome.results:
                yield self._copies.restore(file), argument or file, result

    def _sources(self, paths: list[Path]) -> Iterator[tuple[str, Source]]:
        # A job below a folder of playlists is passed over, so it need not be complete.
        reads_jobs = self._options.reads_rules or self._options.ranked
        for path in paths:
            with blaming(path):
                check_complete(path)
                checked = {path}
                for source in sources.under(path):
                    if reads_jobs and source.path != path and source.path.parent not in checked:
                        check_complete(source.path.parent)
                        checked.add(source.path.parent)
                    identity = os.path.realpath(source.path), source.member
                    if identity in self._seen:
                        continue
                    if source.found and (why := formats.reason_to_pass_over(source, self._options)):
                        self._total.skipped[str(source)] = why
                    else:
                        self._seen.add(identity)
                        yield str(path), source

    def _tasks(
        self, found: Iterable[tuple[str, Source]], options: ReadOptions
    ) -> Iterator[tuple[str, Task]]:
        small: list[Source] = []
        held, last = 0, ""
        for argument, source in found:
            shared = argument if source.found else ""  # a named file is its own argument
            is_full = len(small) == _SMALL_FILES_PER_TASK or held > 4 * sources.SMALL_BYTES
            if small and (is_full or shared != last or not source.is_small):
                yield last, partial(tasks.read_whole, small, options)
                small, held = [], 0
            last = shared
            if source.is_small:
                small.append(source)
                held += source.size or 0
            elif source.suffix == ".json" and source.size is not None:
                self._count_document()
                yield argument, partial(self._read_document, source, options)
            else:
                yield from ((argument, task) for task in tasks.of_large(source, options))
        if small:
            yield last, partial(tasks.read_whole, small, options)

    def _count_document(self) -> None:
        """Decoding JSON holds the interpreter's lock, so many large files need processes."""
        self._documents += 1
        workers = thread_count(self._options.threads)
        if self._documents == _DOCUMENTS_WORTH_PROCESSES and workers > 1:
            from joblib.externals.loky import ProcessPoolExecutor

            pool = ProcessPoolExecutor(workers)
            self._processes = pool, pool.submit(tasks.read_whole, [], ReadOptions())

    def _read_document(self, source: Source, options: ReadOptions) -> Outcome:
        if self._processes and self._processes[1].done():
            options = replace(options, frames=None)
            return self._processes[0].submit(tasks.read_whole, [source], options).result()
        return tasks.read_whole([source], options)


def _root(paths: list[Path], known: Path | None) -> Path | None:
    """Return the folder that the paths in M3U files are written from: a model's, or this read's."""
    folders = [p if p.is_dir() or sources.is_archive(p) else p.parent for p in paths]
    try:
        common = Path(os.path.commonpath(list(map(os.path.abspath, folders))))
    except ValueError:  # there are no paths, or they are on several drives
        return known
    return known if known and common.is_relative_to(known) else common

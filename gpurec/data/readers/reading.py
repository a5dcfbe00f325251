"""Sends each input to its reader, runs the tasks on all cores, and joins what they return."""

import os
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from gpurec import progress
from gpurec.data import remote, songs, stored
from gpurec.data.collector import Collector
from gpurec.data.folder import is_model
from gpurec.data.parts import Part
from gpurec.data.playlists import Playlists
from gpurec.data.readers import delimited, exports, json_lines, m3u, objects, parquet, sources
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions, Task
from gpurec.data.readers.sources import Source
from gpurec.data.remote import Place
from gpurec.errors import InputError, cause, counted, warn
from gpurec.resources import check_fits, ordered_map, thread_count

Data: TypeAlias = Any
"""A path or a list of them, a frame, a sparse matrix, lists of ids, `Playlists` or a model."""

_READERS: dict[str, Callable[[Source, ReadOptions], Iterator[Task]]] = {
    **dict.fromkeys((".parquet", ".pq"), parquet.tasks),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), delimited.tasks),
    **dict.fromkeys((".jsonl", ".ndjson"), json_lines.tasks),
    **dict.fromkeys((".m3u", ".m3u8"), m3u.tasks),
}
_DOCUMENTS_WORTH_PROCESSES = 4
_BYTES_PER_ROW = 24
_TASKS_AHEAD = 8  # so that decoding goes on while the collector folds


def read_playlists(data: Data, options: ReadOptions | None = None) -> Playlists:
    """Read playlists from anything that holds them; see docs/inputs.md."""
    if isinstance(own := getattr(data, "playlists", data), Playlists):  # a model has them too
        return own
    options = options or ReadOptions()
    with local_copies(data) as copies, progress.task("Reading") as advance:
        reading = _Reading(options)
        try:
            for file, argument, parts in reading.run(data, copies.paths):
                for part in parts:
                    reading.add(part, file, argument)
                    advance(len(part.items))
        finally:
            reading.close()
        playlists = reading.finish(", ".join(map(str, places(data) or ["the input"])))
        if options.spill and playlists.files:  # Arrow would hold on to it for the whole run
            pa.default_memory_pool().release_unused()
        return replace(playlists, files=tuple(map(copies.origin, playlists.files)))


def places(data: Data) -> list[Place]:
    """A list of strings is paths if they look like files of playlists, and otherwise ids."""
    if isinstance(data, str | os.PathLike):
        return [remote.place(data)]
    if isinstance(data, list | tuple) and all(map(_looks_like_path, data)):
        return list(map(remote.place, data))
    return []


class LocalCopies(NamedTuple):
    paths: list[Path]
    """What the user named, with globs expanded and URLs downloaded."""
    mirrors: dict[str, str]
    """Each folder of downloads, with the scheme that it stands for."""

    def restore(self, text: str) -> str:
        for mirror, scheme in self.mirrors.items():
            text = text.replace(mirror + os.sep, scheme)
        return text

    def origin(self, file: Place) -> Place:
        return remote.place(self.restore(str(file)))


@contextmanager
def local_copies(data: Data) -> Iterator[LocalCopies]:
    copies = LocalCopies([], {})
    with ExitStack() as scratch:
        for place in places(data):
            if isinstance(place, str):
                mirror = scratch.enter_context(remote.scratch_folder())
                copies.mirrors[str(mirror)] = place[: place.index("://") + 3]
            copies.paths.extend(
                sources.matches(remote.mirror(place, mirror) if isinstance(place, str) else place)
            )
        try:
            yield copies
        except InputError as error:
            raise type(error)(copies.restore(str(error))) from error.__cause__


def _looks_like_path(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    path = Path(item)
    is_known = Source(path).suffix in (*_READERS, ".json") or sources.is_archive(path)
    is_url = isinstance(remote.place(item), str)
    return is_known or is_url or (os.sep in item and os.path.isdir(item))


@contextmanager
def blaming(file: object) -> Iterator[None]:
    """Puts the file's name on whatever goes wrong while it is read."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{file}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{file}: not UTF-8 text; save it again as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{file}: JSON nested past the limit of about 1,000 levels") from error
    except (EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: cut off or damaged ({cause(error)})") from error
    except (OSError, pa.ArrowException, OverflowError, RuntimeError) as error:
        if isinstance(error, MemoryError):
            raise
        raise InputError(f"{file}: cannot be read ({cause(error)})") from error


class _Reading:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._collector = Collector(options.spill, options.threads)
        self._parts: list[Part] = []
        self._passed_over: list[str] = []
        self._files: dict[Path, None] = {}
        self._documents = self._rows = 0
        self._processes: tuple[Executor, Future[Any]] | None = None

    def run(self, data: Data, paths: list[Path]) -> Iterator[tuple[str, str, list[Part]]]:
        def perform(job: tuple[Source | None, str, Task]) -> tuple[str, str, list[Part]]:
            source, argument, task = job
            parts: list[Part] = []
            with self._attending(source):
                parts = task()
                self._files |= {source.path: None} if source else {}
            return str(source or argument), argument, parts

        ahead = 1 if self._options.spill else _TASKS_AHEAD
        return ordered_map(perform, self._jobs(data, paths), self._options.threads, ahead)

    def add(self, part: Part, file: str, argument: str) -> None:
        self._parts.append(part)
        self._rows += 0 if self._options.spill else len(part.items)
        check_fits(self._rows * _BYTES_PER_ROW, self._options.memory, f"reading {argument}")
        self._collector.add(part, file, argument)

    def close(self) -> None:
        if self._processes:
            self._processes[0].shutdown(wait=False)

    def finish(self, inputs: str) -> Playlists:
        passed_over = "; ".join(sorted(self._passed_over)[:12])
        passed_over += "; ..." if len(self._passed_over) > 12 else ""
        if not any(len(part.details) for part in self._parts):
            raise InputError(
                f"{inputs}: no playlists" + (passed_over and f"; skipped {passed_over}")
            )
        if passed_over:
            warn(f"skipped {counted(len(self._passed_over), 'file')}: {passed_over}")
        if skipped := sum((part.skipped for part in self._parts), Counter[str]()):
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in sorted(skipped.items()))
            warn(f"skipped {counted(skipped.total(), 'row')} ({reasons})")
        exports.settle(self._parts)
        playlists = songs.identify(self._collector.finish(self._options.sorts_tracks))
        return replace(playlists, files=tuple(self._files))

    @contextmanager
    def _attending(self, source: Source | None) -> Iterator[None]:
        try:
            with blaming(source or "the input"):
                yield
        except NotPlaylistsError as error:
            if source is None or not source.found:
                raise
            self._passed_over.append(str(error).partition(" among ")[0])

    def _jobs(self, data: Data, paths: list[Path]) -> Iterator[tuple[Source | None, str, Task]]:
        if not paths:
            with self._attending(None):
                yield from ((None, "the input", t) for t in objects.tasks(data, self._options))
        seen = set()
        for path in paths:
            check_complete(path)
            for source in _blamed(path, sources.under(path)):
                identity = source.path.resolve() / source.member
                if identity not in seen:
                    seen.add(identity)
                    with self._attending(source):
                        yield from ((source, str(path), task) for task in self._tasks(source))

    def _tasks(self, source: Source) -> Iterator[Task]:
        if source.found and (reason := _reason_to_pass_over(source)):
            raise NotPlaylistsError(reason)
        if is_model(source.path):
            yield lambda: [Part.of_playlists(stored.read_corpus(source.path))]
        elif source.suffix == ".json":
            self._documents += 1
            self._start_processes()
            yield partial(self._read_document, source)
        elif source.suffix in _READERS:
            yield from _READERS[source.suffix](source, self._options)
        else:
            known = ", ".join([*_READERS, ".json", ".zip", ".tar.gz"])
            raise NotPlaylistsError("other format" if source.found else f"not one of {known}")

    def _start_processes(self) -> None:
        """Decoding JSON holds the interpreter's lock, so many documents need processes."""
        workers = thread_count(self._options.threads)
        if self._documents == _DOCUMENTS_WORTH_PROCESSES and workers > 1:
            from joblib.externals.loky import ProcessPoolExecutor

            pool = ProcessPoolExecutor(workers)
            self._processes = pool, pool.submit(_warm_up)

    def _read_document(self, source: Source) -> list[Part]:
        if self._processes and self._processes[1].done():
            return (
                self._processes[0]
                .submit(_read_document, source, replace(self._options, frames=None))
                .result()
            )
        return _read_document(source, self._options)


def _read_document(source: Source, options: ReadOptions) -> list[Part]:
    from gpurec.data.readers import json_documents  # only this path needs msgspec

    return json_documents.read(source, options)


def _warm_up() -> None:
    """Being called has made the process import this module."""


def check_complete(path: Path) -> None:
    if (path / sources.JOB).is_file() and not (path / sources.JOB_MANIFEST).is_file():
        raise InputError(
            f"{path}: its job is not complete; run the same command again to finish it"
        )


def _blamed(path: Path, found: Iterator[Source]) -> Iterator[Source]:
    with blaming(path):
        yield from found


def _reason_to_pass_over(source: Source) -> str | None:
    if is_model(source.path):
        return "a model"
    stem = source.name.stem.lower()
    # An archive that is named for its queries was given for them.
    archive = source.path.name.lower() if source.member else ""
    if source.name.name.lower() == "challenge_set.json" and "challenge" not in archive:
        return "the challenge's queries"
    if stem in ("queries", "answers") and (
        stem not in archive if archive else any(source.path.parent.glob("train*"))
    ):
        return "held out of a split"
    if source.suffix == ".txt":
        return "text"
    return None

"""A model's folder: immutable generations of files behind a manifest that is replaced last.

A reader maps every file as it opens the folder, so a writer may remove a generation at once.
"""

import io
import json
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from gpurec.data import atomic
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError, OutputError, cause
from gpurec.resources import ordered_map

MANIFEST = "model.json"
FORMAT = "gpurec-model"
VERSION = 1

Contents = Mapping[str, Array | pa.Table]

_GENERATION = "generation-"
_LOCK = ".lock"


def is_model(path: Path) -> bool:
    manifest = path / MANIFEST
    if not manifest.is_file():
        return False
    with manifest.open("rb") as file:
        return FORMAT.encode() in file.read(100) or any(path.glob(f"{_GENERATION}*"))


def of_rows(name: str, rows: Rows) -> dict[str, Array]:
    return {f"{name}.offsets": rows.offsets, f"{name}.items": rows.items}


class Store:
    """A model's arrays and tables by name. This one holds them in memory."""

    def __init__(self, contents: Contents, manifest: Mapping[str, Any]) -> None:
        self._contents, self.manifest = contents, manifest

    def names(self) -> list[str]:
        return list(self._contents)

    def __contains__(self, name: str) -> bool:
        return name in self.names()

    def content(self, name: str) -> Array | pa.Table:
        return self._contents[name]

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Those of the wanted columns that the table has."""
        table: pa.Table = self._contents[name]
        return table.select([c for c in columns or table.column_names if c in table.column_names])

    def array(self, name: str, dtype: type, length: int | None = None) -> Array:
        array = self.content(name)
        if array.dtype != dtype or length not in (None, len(array)):
            raise self.damaged(f"{name}.npy", "its type or length does not fit the model")
        return array

    def numbers(self, name: str, below: int, length: int | None = None, least: int = 0) -> Array:
        """An array that kernels use as indices, which they do not check."""
        numbers = self.array(name, np.int32, length)
        lowest, highest = (numbers.min(), numbers.max()) if numbers.size else (least, -1)
        if lowest < least or highest >= below:
            raise self.damaged(f"{name}.npy", f"a number is outside the {below:,} that exist")
        return numbers

    def rows(self, name: str, height: int | None, width: int) -> Rows:
        items = self.numbers(f"{name}.items", width)
        offsets = self.array(f"{name}.offsets", np.int64, None if height is None else height + 1)
        if offsets[0] != 0 or offsets[-1] != len(items) or (offsets[1:] < offsets[:-1]).any():
            raise self.damaged(f"{name}.offsets.npy", "the offsets do not fit the items")
        return Rows(offsets, items)

    def damaged(self, file: str, problem: str) -> InputError:
        return InputError(f"{file}: damaged ({problem}); fit the model again")


class Generation(Store):
    """The files that a folder's manifest named when it was read: mapped, and checksummed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = _read_manifest(path)
        while True:
            try:
                self._files = dict(ordered_map(self._map, self.manifest["files"]))
                return
            except InputError:
                # A writer may have replaced the generation between the two reads.
                before, self.manifest = self.manifest, _read_manifest(path)
                if before == self.manifest:
                    raise

    def names(self) -> list[str]:
        return [Path(file).stem for file in self._files]

    def content(self, name: str) -> Array | pa.Table:
        if f"{name}.parquet" in self._files:
            return self.table(name)
        stored = self._stored(f"{name}.npy")
        try:
            header = io.BytesIO(stored[:4096].tobytes())
            np.lib.format.read_magic(header)
            shape, _, dtype = np.lib.format.read_array_header_1_0(header)
            return stored[header.tell() :].view(dtype).reshape(shape)
        except (ValueError, TypeError) as error:
            raise self.damaged(f"{name}.npy", cause(error)) from error

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            file = pq.ParquetFile(pa.py_buffer(self._stored(f"{name}.parquet")))
            present = file.schema_arrow.names
            return file.read([c for c in columns or present if c in present]).combine_chunks()
        except (pa.ArrowException, OSError) as error:
            raise self.damaged(f"{name}.parquet", cause(error)) from error

    def damaged(self, file: str, problem: str) -> InputError:
        within = self.path if file == MANIFEST else self.path / self.manifest["generation"]
        return super().damaged(str(within / file), problem)

    def _stored(self, file: str) -> Array:
        if file not in self._files:
            raise self.damaged(file, "the manifest does not list it")
        return self._files[file]

    def _map(self, file: str) -> tuple[str, Array]:
        try:
            # Copy-on-write, so that Numba sees the same types as for a freshly fitted model.
            stored = np.asarray(np.memmap(self.path / self.manifest["generation"] / file, mode="c"))
        except (OSError, ValueError) as error:
            raise self.damaged(file, cause(error)) from error
        found, expected = _fingerprint(stored), self.manifest["files"][file]
        if found != expected:
            cut = found["bytes"] < expected["bytes"]
            raise self.damaged(file, "cut short" if cut else "its checksum does not match")
        return file, stored


def check_replaceable(path: Path) -> None:
    """Only a model, an empty folder or the remains of an interrupted write may be replaced."""
    if not path.exists() or is_model(path):
        return
    ours = (_GENERATION, _LOCK, f".{MANIFEST}")
    if not path.is_dir() or any(not child.name.startswith(ours) for child in path.iterdir()):
        raise OutputError(f"{path}: exists and is not a model; choose another folder")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Holds the folder against other writers. If this fails, a new folder goes again."""
    from filelock import FileLock

    check_replaceable(path)
    is_new = not path.exists()
    try:
        with atomic.blaming(path):
            path.mkdir(parents=True, exist_ok=True)
            with FileLock(path / _LOCK, is_singleton=True):
                yield
    except BaseException:
        if is_new and not is_model(path):
            shutil.rmtree(path, ignore_errors=True)
        raise


def publish(path: Path, contents: Contents, described: Mapping[str, Any]) -> None:
    """Write a new generation, point the manifest at it, and remove the others."""
    generation = path / f"{_GENERATION}{secrets.token_hex(6)}"

    def store(name: str) -> tuple[str, dict[str, Any]]:
        content = contents[name]
        file = generation / (f"{name}.parquet" if isinstance(content, pa.Table) else f"{name}.npy")
        with file.open("wb") as stream:
            if isinstance(content, pa.Table):
                plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
                pq.write_table(content, stream, row_group_size=2**22, **plain)
            else:
                np.save(stream, np.ascontiguousarray(content), allow_pickle=False)
        atomic.sync(file)
        return file.name, _fingerprint(np.memmap(file, mode="r"))

    with writing(path):
        try:
            generation.mkdir()
            files = dict(ordered_map(store, contents))
            atomic.sync(generation)
            manifest = {"format": FORMAT, "version": VERSION, "generation": generation.name}
            with atomic.replacing(path / MANIFEST) as draft:
                draft.write_text(json.dumps(manifest | {**described, "files": files}, indent=2))
        finally:
            _sweep(path, generation)


def _sweep(path: Path, newest: Path) -> None:
    """Remove whichever generations the manifest does not name."""
    current = None
    with suppress(InputError):
        current = _read_manifest(path)["generation"]
    stale = set(path.glob(f"{_GENERATION}*")) - {newest} if current == newest.name else {newest}
    for generation in stale:
        shutil.rmtree(generation, ignore_errors=True)  # Windows keeps a mapped file until later


def _fingerprint(stored: Array) -> dict[str, Any]:
    return {"bytes": len(stored), "xxh3": xxhash.xxh3_64_hexdigest(stored.data)}


def _read_manifest(path: Path) -> dict[str, Any]:
    file = path / MANIFEST
    if not file.is_file():
        problem = f"not a model (no {MANIFEST})" if path.exists() else "no such model"
        raise InputError(f"{path}: {problem}; `gpurec fit` makes one")
    try:
        manifest: dict[str, Any] = json.loads(file.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError("of another format")
        if manifest["version"] <= VERSION:
            names = [manifest["generation"], *manifest["files"]]
            if any(Path(name).name != name for name in names):
                raise ValueError("it names a file outside the folder")
            if any(entry.keys() != {"bytes", "xxh3"} for entry in manifest["files"].values()):
                raise ValueError("a file has no checksum")
            return manifest
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: damaged ({cause(error)}); fit the model again") from error
    raise InputError(f"{file}: format {manifest['version']} needs a newer gpurec")

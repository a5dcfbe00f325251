"""Object stores, `s3://` and `gs://`, through Arrow's filesystems.

An object appears whole or not at all, so a finished local draft is simply uploaded.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gpurec.errors import InputError, cause

if TYPE_CHECKING:
    from pyarrow import fs

Place: TypeAlias = Path | str
"""A local path, or a URL."""

_SCHEMES = ("s3://", "gs://")


def place(given: str | os.PathLike[str]) -> Place:
    is_url = isinstance(given, str) and given.startswith(_SCHEMES)
    return str(given).rstrip("/") if is_url else Path(given).expanduser()


def child(parent: Place, name: str) -> Place:
    return parent / name if isinstance(parent, Path) else f"{parent}/{name}"


def filesystem(where: Place) -> "tuple[fs.FileSystem, str]":
    from pyarrow import fs

    if isinstance(where, Path):
        return fs.LocalFileSystem(), where.absolute().as_posix()
    scheme, _, path = where.partition("://")
    names = sorted(name for name in os.environ if name.startswith(("AWS_", "GOOGLE_")))
    return _connect(scheme, path.partition("/")[0], *map(os.environ.get, names)), path


@cache
def _connect(scheme: str, bucket: str, *_environment: str | None) -> "fs.FileSystem":
    from pyarrow import fs

    if scheme == "gs":
        return fs.GcsFileSystem()
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not (endpoint or region):
        region = fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(endpoint_override=endpoint, region=region)


def files_under(folder: Place, recursive: bool = False) -> list[str]:
    """Names relative to the folder, with those of subfolders unless `recursive`."""
    from pyarrow import fs

    if isinstance(folder, Path) and not recursive:  # Arrow fails if a file goes while it lists
        try:
            return sorted(os.listdir(folder))
        except FileNotFoundError:
            return []
    system, path = filesystem(folder)
    found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive))
    return sorted(info.path[len(path) + 1 :] for info in found if info.is_file or not recursive)


def is_file(where: Place) -> bool:
    if isinstance(where, Path):
        return where.is_file()
    system, path = filesystem(where)
    return bool(system.get_file_info(path).is_file)


def read(file: Place) -> bytes | None:
    try:
        if isinstance(file, Path):
            return file.read_bytes()
        system, path = filesystem(file)
        with system.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())
    except (FileNotFoundError, NotADirectoryError):
        return None


def remove(where: Place) -> None:
    """A file, or a folder with all that it holds. It may be gone already."""
    if isinstance(where, Path):
        if where.is_dir():
            shutil.rmtree(where, ignore_errors=True)
        else:
            where.unlink(missing_ok=True)
        return
    system, path = filesystem(where)
    try:
        (system.delete_file if system.get_file_info(path).is_file else system.delete_dir)(path)
    except FileNotFoundError:
        return


def copy(source: Place, target: Place) -> None:
    from pyarrow import fs

    if isinstance(target, Path):
        target.parent.mkdir(parents=True, exist_ok=True)
    (origin, from_path), (destination, to_path) = filesystem(source), filesystem(target)
    fs.copy_files(from_path, to_path, source_filesystem=origin, destination_filesystem=destination)


def move(source: Place, target: Place) -> None:
    system, path = filesystem(source)
    system.move(path, filesystem(target)[1])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="gpurec-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def mirror(url: str, within: Path) -> Path:
    """Download a file, a folder or a glob's matches, and return the same path under `within`."""
    local = within / url.partition("://")[2]
    try:
        if is_file(url):
            copy(url, local)
            return local
        fixed = url[: min([len(url), *(url.index(c) for c in "*?[" if c in url)])]
        folder = url if fixed == url else fixed.rpartition("/")[0]
        found = [f"{folder}/{name}" for name in files_under(folder, recursive=True)]
        found = [file for file in found if fixed == url or fnmatch(file, url)]
        for file in found:
            target = within / file.partition("://")[2]
            if not target.resolve().is_relative_to(within.resolve()):
                raise InputError(f"{file}: its name leads out of its folder")
            copy(file, target)
    except OSError as error:
        raise InputError(f"{url}: cannot be read ({cause(error)})") from error
    if not found:
        raise InputError(f"{url}: no such file or folder")
    return local

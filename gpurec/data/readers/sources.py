"""Finding the files behind a path: folders, globs and archives."""

import glob
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pyarrow as pa

from gpurec import limits
from gpurec.data.folder import is_model
from gpurec.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
JOB, JOB_MANIFEST, NEXT_JOB = "_job.json", "_manifest.json", "_next"

_BOOKKEEPING = (".", "__MACOSX", "_SUCCESS", "_temporary", JOB, JOB_MANIFEST, NEXT_JOB)
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class Source:
    """One file, on disk or inside an archive. It is small enough to send to a process."""

    path: Path
    member: str = ""
    content: bytes | None = None
    """A tar member's bytes, since a tar can only be read from start to end."""
    found: bool = False
    """True if a folder or archive held it, false if the user named it."""

    def __str__(self) -> str:
        return str(self.location)

    @property
    def location(self) -> Path:
        return self.path / self.member

    @property
    def name(self) -> PurePosixPath:
        """The file's name without any suffix of compression."""
        name = PurePosixPath(self.location.name)
        return name.with_suffix("") if name.suffix.lower() in COMPRESSIONS else name

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    def open(self) -> pa.NativeFile:
        """The file's bytes, decompressed."""
        compression = COMPRESSIONS.get(self.location.suffix.lower())
        stored = pa.py_buffer(self._unpacked()) if self.member else str(self.path)
        return pa.input_stream(stored, compression=compression)

    def read(self) -> pa.Buffer:
        is_plain = not self.member and self.name.name == self.path.name and self.path.is_file()
        with pa.memory_map(str(self.path)) if is_plain else self.open() as stream:
            if stream.seekable():
                _check_size(stream.size())
                return stream.read_buffer()
            sink = pa.BufferOutputStream()
            while piece := stream.read_buffer(2**24):
                sink.write(piece)
                _check_size(sink.tell())
            return sink.getvalue()

    def _unpacked(self) -> bytes:
        if self.content is not None:
            return self.content
        with zipfile.ZipFile(self.path) as archive:
            _check_size(archive.getinfo(self.member).file_size)
            return archive.read(self.member)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", *_TAR_SUFFIXES))


def matches(pattern: Path) -> list[Path]:
    """The path itself, or what it matches as a glob."""
    if pattern.exists():
        return [pattern]
    paths = [Path(path) for path in sorted(glob.glob(str(pattern), recursive=True))]
    if not paths:
        raise InputError(f"{pattern}: no such file or folder")
    return paths


def under(path: Path, found: bool = False) -> Iterator[Source]:
    """Every file at or below a path, in order of name. A model folder counts as a file."""
    if path.is_dir() and not is_model(path):
        for child in sorted(path.iterdir()):
            if not _is_hidden(child.name) and not _leads_back(child):
                yield from under(child, found=True)
    elif is_archive(path):
        yield from _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)
    else:
        yield Source(path, found=found)


def _zip_members(path: Path) -> Iterator[Source]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    _check_unpacked(sum(member.file_size for member in members))
    for name in sorted(member.filename for member in members):
        if not _is_hidden(name):
            yield Source(path, name, found=True)


def _tar_members(path: Path) -> Iterator[Source]:
    with tarfile.open(path) as archive:
        for member in archive:
            _check_unpacked(member.offset_data + member.size)
            if member.isfile() and not _is_hidden(member.name):
                _check_size(member.size)
                stream = archive.extractfile(member)
                assert stream is not None
                yield Source(path, member.name, stream.read(), found=True)
        # tarfile takes a cut between two members for the end; the decompressor does not.
        while archive.fileobj.read(2**20):
            pass


def _is_hidden(name: str) -> bool:
    """Dot files, and the bookkeeping of macOS, of Spark and of a job."""
    parts = PurePosixPath(name).parts
    return any(part.startswith(_BOOKKEEPING) for part in parts)


def _leads_back(path: Path) -> bool:
    return path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())


def _check_size(size: int) -> None:
    if size > limits.DOCUMENT_BYTES:
        limit = limits.DOCUMENT_BYTES // 2**30
        raise InputError(f"over the limit of {limit} GiB for a file that is read whole")


def _check_unpacked(size: int) -> None:
    if size > limits.ARCHIVE_BYTES:
        raise InputError(f"unpacks to over the limit of {limits.ARCHIVE_BYTES // 2**40} TiB")

"""Files appear whole or not at all, and never in the place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpurec.errors import OutputError, cause


@contextmanager
def blaming(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path}: cannot be written ({cause(error)})") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place if the block ends well."""
    with blaming(path):
        if path.exists() and not path.is_file():
            raise OutputError(f"{path}: exists and is not a file")
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
        try:
            draft.touch()
            yield draft
            sync(draft)
            draft.replace(path)
            sync(path.parent)
        finally:
            with suppress(OSError):
                draft.unlink()


def sync(path: Path) -> None:
    is_folder = path.is_dir()
    if is_folder and os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_apart(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise OutputError(f"{output}: is also an input; choose another name")

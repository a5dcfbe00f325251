"""Files appear whole or not at all, and never in the place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpurec.data import remote
from gpurec.data.remote import Place
from gpurec.errors import OutputError, cause


@contextmanager
def blaming(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = os.strerror(error.errno) if error.errno else cause(error)
        raise OutputError(f"{path}: cannot be written ({problem})") from error


@contextmanager
def replacing(target: Place) -> Iterator[Path]:
    """A local draft, which takes the target's place if the block ends well."""
    with blaming(target):
        if isinstance(target, str):
            with remote.scratch_folder() as folder:
                yield folder / "draft"
                remote.copy(folder / "draft", target)
            return
        if target.exists() and not target.is_file():
            raise OutputError(f"{target}: exists and is not a file")
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
        try:
            draft.touch()
            yield draft
            sync(draft)
            draft.replace(target)
            sync(target.parent)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_text(target: Place, text: str) -> None:
    with replacing(target) as draft:
        draft.write_bytes(text.encode())


def sync(path: Path) -> None:
    is_folder = path.is_dir()
    if is_folder and os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_apart(output: Place, inputs: Iterable[Place]) -> None:
    for given in inputs:
        if isinstance(output, Path) and isinstance(given, Path):
            is_same = output.exists() and given.exists() and output.samefile(given)
        else:
            is_same = output == given
        if is_same:
            raise OutputError(f"{output}: is also an input; choose another name")

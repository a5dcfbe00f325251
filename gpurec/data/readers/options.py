"""What a reader is told, and the two ways in which it can object."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from gpurec.data.parts import Part
from gpurec.data.playlists import COLUMNS
from gpurec.errors import InputError

Task = Callable[[], list[Part]]
"""A reader splits its file into tasks, which then run on any thread."""

MALFORMED = "malformed"


class NotPlaylistsError(InputError):
    """A sound file of some other kind: an error if it was named, skipped if it was found."""


class Reading(TypedDict, total=False):
    """The keywords of every call that reads playlists; see `ReadOptions`."""

    columns: Mapping[str, str]
    skip_bad_rows: bool
    threads: int | None
    memory: int | str | None


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Standard column names, each with the name that the files use for it."""
    skip_bad_rows: bool = False
    threads: int | None = None
    memory: int | str | None = None
    spill: bool = False
    """Keep the rows' numbers in temporary files, so that memory does not grow with them."""
    sorts_tracks: bool = True
    """Number the tracks in id order. An index, which numbers them anew, has no need of it."""
    frames: Any = None
    """cuDF, where it is to decode Parquet."""
    ranked: bool = False
    """The files are lists of recommendations, so `rank` or `score` gives the order."""
    only: frozenset[str] | None = None
    """The optional columns that are wanted, where not all are."""

    def __post_init__(self) -> None:
        for name in self.columns.keys() - {*COLUMNS, "user"}:
            raise InputError(f"{name!r} is not a standard column: {', '.join(COLUMNS)}")

    def reject(self, skipped: Counter[str], problem: str, rows: int = 1) -> None:
        """Count malformed rows, or stop at them."""
        if not self.skip_bad_rows:
            raise InputError(f"{problem}; --skip-bad-rows skips and counts such rows")
        skipped[MALFORMED] += rows

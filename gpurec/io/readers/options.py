"""What a reader is told, what it counts, and the ways in which it can object."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from gpurec.core.errors import InputError
from gpurec.core.playlists import COLUMNS

Purpose = Literal["playlists", "allow", "deny", "pids", "tracks"]


class NotPlaylistsError(InputError):
    """A sound file is of some other kind. It is skipped if it was only found in a folder."""


class NoPidError(NotPlaylistsError):
    """A folder's file could be one playlist, or a catalogue that lies beside the playlists."""


class Reading(TypedDict, total=False):
    """The keywords of every call that reads playlists; see `ReadOptions`."""

    columns: Mapping[str, str | int | None]
    encoding: str | None
    skip_bad_rows: bool
    threads: int | None
    memory: int | str | None


@dataclass
class Tally:
    """The counts that a reader keeps for the summary."""

    skipped: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    mappings: dict[Any, None] = field(default_factory=dict)
    """Each `ColumnMap` that was used, in order."""
    has_paths: bool = False
    """Some ids are paths that start at `ReadOptions.root`."""
    page_sizes: dict[tuple[str, int], int] = field(default_factory=dict)
    """The items on each page of the Web API, by playlist and offset."""
    paged_lengths: dict[str, int] = field(default_factory=dict)
    """The length that its pages give for each playlist."""

    def add(self, other: "Tally") -> None:
        self.skipped.update(other.skipped)
        self.notes.update(other.notes)
        self.mappings |= other.mappings
        self.has_paths |= other.has_paths
        self.page_sizes |= other.page_sizes
        self.paged_lengths |= other.paged_lengths


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str | int | None] = field(default_factory=dict)
    """Standard columns, each with the files' name for it, its place from 1, or None for none."""
    skip_bad_rows: bool = False
    threads: int | None = None
    memory: int | str | None = None
    encoding: str | None = None
    """The encoding of text that is not UTF-8. By default it is UTF-16 or Windows-1252."""
    spill: bool = False
    """Keep the rows' numbers in temporary files, so that memory does not grow with them."""
    bytes_per_entry: int = 24
    """What the work takes for each entry, so that too large an input is refused early."""
    sorts_tracks: bool = True
    """Number the tracks in id order. An index, which numbers them anew, has no need of it."""
    frames: Any = None
    """cuDF, where it is to decode Parquet."""
    ranked: bool = False
    """The files are lists of recommendations, so `rank` or `score` gives the order."""
    only: frozenset[str] | None = None
    """The optional columns that are wanted, where not all are."""
    entry_columns: frozenset[str] = frozenset()
    """The optional columns of entries that are wanted, such as `added_at`."""
    strict_columns: frozenset[str] = frozenset()
    """Those of them that the work depends on, so that a cell that cannot be read is an error."""
    keeps_attributes: bool = False
    """Also read the columns that are not standard ones."""
    convert: Callable[[Any], object] | None = None
    """Makes a result of each piece of the standard long table, where a `Part` is not wanted."""
    purpose: Purpose = "playlists"
    needs_pid: bool = False
    """Raise `NoPidError` for a table without pids, and do not take it for one playlist."""
    root: Path | None = None
    """The folder from which a relative path in an M3U file is written as an id."""

    def __post_init__(self) -> None:
        for name in self.columns.keys() - {*COLUMNS, "user"}:
            raise InputError(f"{name!r} is not a standard column: {', '.join(COLUMNS)}")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError) as error:
                raise InputError(
                    f"no encoding {self.encoding!r}; give one such as cp1251 or shift-jis"
                ) from error

    @property
    def reads_rules(self) -> bool:
        return self.purpose in ("allow", "deny")

    def reject(self, tally: Tally, problem: str, rows: int = 1) -> None:
        """Count malformed rows, or stop at them. No row of a rule or a removal is skipped."""
        if self.purpose != "playlists":
            raise InputError(f"{problem}; correct it, since every row of this list counts")
        if not self.skip_bad_rows:
            raise InputError(f"{problem}; --skip-bad-rows skips and counts such rows")
        tally.skipped["malformed"] += rows

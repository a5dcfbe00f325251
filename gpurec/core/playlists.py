"""Holds playlists in memory, as two small tables and the numbers that join them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpurec.core import ids
from gpurec.core.arrays import Array
from gpurec.core.display import ROWS_SHOWN, Result, TextTable
from gpurec.core.entry_columns import ENTRY_COLUMNS, POSITION
from gpurec.core.errors import counted
from gpurec.core.resources import in_parallel, ordered_map
from gpurec.core.rows import Rows
from gpurec.core.summary import ReadSummary

PLAYLIST_COLUMNS = {
    "name": pa.string(),
    "description": pa.string(),
    "num_followers": pa.int64(),
    "scenario": pa.string(),
}
TRACK_COLUMNS = {
    "track_name": pa.string(),
    "artist_uri": pa.string(),
    "artist_name": pa.string(),
    "album_uri": pa.string(),
    "album_name": pa.string(),
    "duration_ms": pa.int64(),
    "other_artist_uris": pa.list_(pa.string()),
    "other_artist_names": pa.list_(pa.string()),
}
COLUMNS = ("pid", *ENTRY_COLUMNS, *PLAYLIST_COLUMNS, "track_uri", *TRACK_COLUMNS)
TAGS = "tags"
"""The one attribute of playlists that is always read, as it counts as words of their titles."""

_PIECES_AT_ONCE = 2  # one writer takes them, so more would only wait in memory


class Variants(NamedTuple):
    """The rows of the tracks that the input spelled or described in more than one way."""

    tracks: pa.Table
    of_entry: Array
    """Each entry's row in `tracks`, or -1 if its track has only one variant."""


@dataclass(frozen=True, repr=False)
class Playlists(Result):
    """A corpus, a batch of queries, their answers or lists of recommendations."""

    details: pa.Table
    """`pid` and the playlist columns: a row for each playlist, in pid order."""
    tracks: pa.Table
    """`track_uri` and the track columns: a row for each track that some playlist holds."""
    entries: Rows
    """Each playlist's tracks in their order, repeats included."""
    entry_columns: Mapping[str, Array] = field(default_factory=dict)
    """Those of `ENTRY_COLUMNS` that are known, each with a value for every entry."""
    files: tuple[Path | str, ...] = ()
    """The files that were read, which no output may replace."""
    summary: ReadSummary | None = None
    """How the input was read."""
    variants: Variants | None = None

    def __len__(self) -> int:
        return self.entries.n_rows

    def __repr__(self) -> str:
        return f"<gpurec.Playlists: {self._sizes()}>"

    @property
    def pids(self) -> pa.Array:
        return ids.contiguous(self.details["pid"])

    @property
    def track_ids(self) -> pa.Array:
        return ids.contiguous(self.tracks["track_uri"])

    @property
    def positions(self) -> Array | None:
        """Each entry's `pos`, or None if that is just its index in the playlist."""
        return self.entry_columns.get(POSITION)

    def without_positions(self) -> "Playlists":
        """Return the same playlists, with their entries counted anew from 0."""
        kept = {name: own for name, own in self.entry_columns.items() if name != POSITION}
        return replace(self, entry_columns=kept)

    def take(self, playlists: Array) -> "Playlists":
        """Return these playlists, given by rising number."""
        entries = self.entries.reordered(playlists)
        columns = {
            name: self.entries._replace(items=own).reordered(playlists).items
            for name, own in self.entry_columns.items()
        }
        details = self.details.take(playlists)
        return replace(self, details=details)._with_entries(entries, columns)

    def where(self, keep: Array) -> "Playlists":
        """Return every playlist, with only the marked entries, which keep their positions."""
        columns = {name: own[keep] for name, own in self._columns_with_positions().items()}
        return self._with_entries(self.entries.where(keep), columns)

    def renumbered(self, tracks: Array, threads: int | None = None) -> "Playlists":
        """Return the same playlists, where track `tracks[i]` has become track `i`."""
        numbers = np.full(len(self.tracks), ids.UNKNOWN, np.int32)
        numbers[tracks] = np.arange(len(tracks))
        items = np.empty_like(self.entries.items)
        spans = (span for _, span in self.entries.pieces())
        in_parallel(
            threads,
            *(
                partial(numbers.take, self.entries.items[s], out=items[s], mode="clip")
                for s in spans
            ),
        )
        entries = Rows(self.entries.offsets, items)
        return replace(self, tracks=ids.rows_at(self.tracks, tracks, threads), entries=entries)

    def compacted(self) -> "Playlists":
        """Return the same playlists, without the tracks that none of them holds."""
        held = np.zeros(len(self.tracks), bool)
        held[self.entries.items] = True
        return self if held.all() else self.renumbered(np.flatnonzero(held))

    def tables(self) -> Iterator[pa.Table]:
        """Yield the standard long table in pieces of whole playlists, its text in dictionaries."""
        ends = np.cumsum([0, *(rows.n_rows for rows, _ in self.entries.pieces())])
        spans = (np.arange(*span) for span in pairwise(ends))
        return ordered_map(lambda span: self.take(span)._long_table(), spans, _PIECES_AT_ONCE)

    def to_arrow(self) -> pa.Table:
        return pa.concat_tables(ordered_map(ids.plain, self.tables()))

    def _sizes(self) -> str:
        sizes = {"playlist": self, "entry": self.entries.items, "track": self.tracks}
        return ", ".join(counted(len(own), noun) for noun, own in sizes.items())

    def _shown_tables(self) -> list[TextTable]:
        first = self.take(np.arange(min(len(self), ROWS_SHOWN + 1)))
        return [TextTable.of_arrow(self._sizes(), first._long_table())]

    def _with_entries(self, entries: Rows, columns: Mapping[str, Array]) -> "Playlists":
        return replace(self, entries=entries, entry_columns=columns, variants=None).compacted()

    def _columns_with_positions(self) -> Mapping[str, Array]:
        if self.positions is not None:
            return self.entry_columns
        return {POSITION: self.entries.positions_in_row().astype(np.int32), **self.entry_columns}

    def _long_table(self) -> pa.Table:
        lengths = self.entries.lengths()
        owners = np.repeat(np.arange(len(self)), np.maximum(lengths, 1))
        is_entry = lengths[owners] > 0  # an empty playlist is one row
        indices = np.where(is_entry, np.cumsum(is_entry) - 1, ids.UNKNOWN)
        tracks = np.append(self.entries.items, np.int32(ids.UNKNOWN))[indices]

        def spread(table: pa.Table, rows: Array, id_name: str) -> dict[str, pa.Array]:
            return {n: ids.take_encoded(table[n], rows, n == id_name) for n in table.column_names}

        details = spread(self.details, owners, "pid")
        leading = {"pid": details.pop("pid")} | {
            name: ids.take_or_null(ENTRY_COLUMNS[name].to_arrow(own), indices)
            for name, own in self._columns_with_positions().items()
        }
        return pa.table(leading | details | spread(self.tracks, tracks, "track_uri"))

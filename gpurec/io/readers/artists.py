"""Parts a cell that credits several artists. The first is the track's own."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core import ids
from gpurec.io import attributes
from gpurec.io.readers import list_cells
from gpurec.io.readers.sheets import is_list, is_text, put

# Names have commas too, but before a space or inside a number: "Tyler, The Creator", "9,000 Owls".
_BARE_COMMA = re.compile(r"(?<!\\),(?! )(?!(?<=\d,)\d{3}(?!\d))")
_ANY_COMMA = re.compile(r"(?<!\\), ?")
_JOINED_IDS = r"^(spotify:artist:)?\w{22}(\s*[,;|]\s*(spotify:artist:)?\w{22})+$|^\[.*\]$"
_LISTS = pa.list_(pa.string())


def with_first_artists(table: pa.Table, are_several: bool) -> pa.Table:
    """Move all but the first artist to `other_artist_uris` and `other_artist_names`.

    `are_several` says that the header is in the plural, as `Artist Name(s)` is.
    """
    counts = None
    for name in ("artist_uri", "artist_name"):
        if (others := f"other_{name}s") in table.column_names:
            table = put(table, others, _as_lists(ids.contiguous(table[others])))
        if name not in table.column_names:
            continue
        credits = ids.contiguous(table[name])
        if is_text(credits.type) and name == "artist_uri":
            credits = _split_ids(credits)
        elif is_text(credits.type):
            credits = _split_names(credits, counts, are_several)
        if is_list(credits.type) and not pa.types.is_nested(credits.type.value_type):
            credits = credits.cast(_LISTS)
            lengths = pc.list_value_length(credits)
            counts = lengths if name == "artist_uri" else None
            first = pc.list_element(pc.if_else(pc.greater(lengths, 0), credits, None), 0)
            guests = pc.if_else(pc.greater(lengths, 1), pc.list_slice(credits, 1), None)
            table = put(put(table, name, first), others, guests)
        elif name == "artist_uri" and are_several:
            counts = credits.is_valid().cast(pa.int32())
    return table


def _as_lists(cells: pa.Array) -> pa.Array:
    """Read the standard table's lists of artists, also where it was saved as text."""
    if not pa.types.is_nested(cells.type):
        distinct, codes = ids.number(ids.as_text(cells))
        lists = [_names(cell, 0, True, True) for cell in distinct.to_pylist()]
        return ids.take_or_null(pa.array(lists, _LISTS), codes)
    return cells.cast(_LISTS)


def _split_ids(cells: pa.Array) -> pa.Array:
    values = _values(cells)
    shortest, longest = ids.length_range(values)
    if shortest == longest < 45 and not pc.starts_with(values[:1], "[").true_count:
        return cells
    if (
        not ids.may_hold(values, ",;|[")
        or not pc.match_substring_regex(values, _JOINED_IDS).true_count
    ):
        return cells
    distinct, codes = ids.number(ids.as_text(cells))
    lists = [
        list_cells.literal(text) or re.split(r"\s*[,;|]\s*", text.strip("[]"))
        for text in distinct.to_pylist()
    ]
    return ids.take_or_null(pa.array([list(map(str, own)) for own in lists], _LISTS), codes)


def _split_names(cells: pa.Array, counts: pa.Array | None, are_several: bool) -> pa.Array:
    """Split names, into as many as the row has ids where `counts` says so."""
    values = _values(cells)
    are_lists = pc.starts_with(values[:100], "[")
    is_literal = 2 * are_lists.true_count > len(are_lists) - are_lists.null_count
    if not (is_literal or ((are_several or counts is not None) and ids.may_hold(values, ",;|"))):
        return cells
    distinct, codes = ids.number(ids.as_text(cells))
    wanted = np.zeros(len(cells), np.int64) if counts is None else counts.fill_null(0).to_numpy()
    pairs, rows = np.unique(codes.astype(np.int64) << 32 | wanted, return_inverse=True)
    names = ids.take_or_null(distinct, pairs >> 32).to_pylist()
    lists = [
        name and _names(name, count, are_several, is_literal)
        for name, count in zip(names, (pairs & 0xFFFFFFFF).tolist(), strict=True)
    ]
    return pa.array(lists, _LISTS).take(rows)


def _names(cell: str, count: int, are_several: bool, are_lists: bool) -> list[str]:
    if cell.startswith("[") and (items := list_cells.literal(cell)) is not None:
        return [str(item.get("name", "") if isinstance(item, dict) else item) for item in items]
    if are_lists and cell.startswith("[") and cell.endswith("]"):  # DuckDB leaves out the quotes
        return attributes.items_of(cell)
    splits = [cell.split(";"), cell.split("|"), _BARE_COMMA.split(cell)]
    found = [cell]
    if count > 1:
        found = next((own for own in [*splits, _ANY_COMMA.split(cell)] if len(own) == count), found)
    if are_several and count != 1 and len(found) == 1:
        found = next((own for own in splits if len(own) > 1), found)
    return [name.replace("\\,", ",").strip() for name in found if name.strip()]


def _values(cells: pa.Array) -> pa.Array:
    return cells.dictionary if pa.types.is_dictionary(cells.type) else cells

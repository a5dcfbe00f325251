"""Turns decoded rows into the standard long table, whatever format they came in."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core import ids, songs
from gpurec.core.entry_columns import ENTRY_COLUMNS
from gpurec.core.errors import InputError, cause
from gpurec.core.playlists import COLUMNS, PLAYLIST_COLUMNS, TRACK_COLUMNS
from gpurec.io import attributes
from gpurec.io.readers import artists, columns, exports, list_cells
from gpurec.io.readers.column_matching import KIND, OTHER_KINDS, missing
from gpurec.io.readers.column_names import TRACK_LIST
from gpurec.io.readers.columns import ENTRY, ColumnMap
from gpurec.io.readers.options import NotPlaylistsError, ReadOptions, Tally
from gpurec.io.readers.sheets import Sheet, is_list, is_text, plain, put
from gpurec.io.spreadsheet import unescaped

NO_VALUE = pa.array(r"undefined NULL null None NA N/A n/a #N/A NaN nan <NA> \N - ?".split())
"""What programs write for a value that is missing."""

_WHOLE_NUMBER = r"^\s*(-?\d{1,18})(?:\.0{1,2})?\s*$"
_SPOTIFY = r"^(spotify:|https?://open\.spotify\.com/|[0-9A-Za-z]{22}$)"


@dataclass(frozen=True)
class Piece:
    """Some decoded rows under the standard names, and where they came from."""

    table: pa.Table
    mapping: ColumnMap
    is_text: bool
    file: str
    title: str | None
    """The playlist's name, if the rows are of one playlist that has no pid."""
    number: int
    """The pieces of a file have rising numbers."""


def long_table(pieces: Sequence[Piece], options: ReadOptions, tally: Tally) -> pa.Table:
    """Return a row for each entry of pieces that have the same mapping and types."""
    first, mapping = pieces[0], pieces[0].mapping
    table = pa.concat_tables(piece.table for piece in pieces)
    table = table.combine_chunks() if len(pieces) > 1 else table
    table = pa.table(
        list(map(_cleaned if first.is_text else plain, table.columns)), table.column_names
    )
    keep = _are_not_headers(table, mapping) if first.is_text else None
    _check_flat(table, ("pid", "user", *PLAYLIST_COLUMNS))
    has_playlists = options.purpose in ("playlists", "pids")
    if has_playlists and not {"pid", "user", ENTRY} & set(table.column_names):
        table = _with_provisional_pids(table, pieces)
    if keep is not None:
        table = table.filter(np.append(keep, np.ones(len(table) - len(keep), bool)))
    table = _with_pids_of_users(table)
    if options.purpose == "pids":
        return table
    table, are_several = _exploded(table, options, tally)
    table = artists.with_first_artists(table, are_several or mapping.has_several_artists)
    may_be_lists = "other_", attributes.PREFIX, *options.entry_columns
    _check_flat(table, [name for name in table.column_names if not name.startswith(may_be_lists)])
    if options.reads_rules:
        return table
    table = _without_other_kinds(table, tally)
    if mapping.is_export and "track_uri" in table.column_names:
        table = _only_spotify_ids(table, options, tally)
    table = _with_track_ids(table, tally)
    if not has_playlists:
        return _with_numbers(table, options, tally)
    table = _with_playlists(
        _without_last_total(table, tally) if first.is_text else table, options, tally
    )
    return _with_entry_columns(_with_numbers(table, options, tally), options, tally)


def whole_ids(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return ids as text or integers. pandas turns integers with gaps into floats."""
    values = ids.contiguous(column)
    if pa.types.is_nested(values.type) or pa.types.is_boolean(values.type):
        raise InputError(f"ids are text or integers, not {values.type}")
    if not pa.types.is_floating(values.type):
        return values
    exact = 2 ** (53 if values.type == pa.float64() else 24)
    values = values.cast(pa.float64())
    values = pc.if_else(pc.is_nan(values), None, values)
    if (pc.max(pc.abs(values)).as_py() or 0) >= exact:
        raise InputError("ids this large lose digits as floats; store them as text or integers")
    for odd in values.filter(pc.not_equal(pc.floor(values), values))[:1]:
        raise InputError(f"ids are text or integers, and {odd} is neither")
    return values.cast(pa.int64())


def _check_flat(table: pa.Table, names: Sequence[str]) -> None:
    for field in table.schema:
        if field.name in names and pa.types.is_nested(field.type):
            if field.name not in COLUMNS:
                raise InputError("an id is text or an integer, not a list or an object")
            raise InputError(
                f"{field.name} holds lists or objects; --column {field.name}= ignores it"
            )


def _cleaned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells
    return ids.as_text(unescaped(pc.ascii_trim(cells, " \0")))


def _are_not_headers(table: pa.Table, mapping: ColumnMap) -> np.ndarray | None:
    """Files that were joined end to end repeat their header. Return None if this one does not."""
    repeats = None
    for name, theirs in mapping.names.items():
        if table[name].type != pa.string():
            continue
        same = pc.is_in(table[name], pa.array([theirs, f"\ufeff{theirs}", f'\ufeff"{theirs}"']))
        repeats = same if repeats is None else pc.and_(repeats, same)
        if not pc.any(repeats).as_py():
            return None
    return None if repeats is None else ~repeats.to_numpy()


def _with_provisional_pids(table: pa.Table, pieces: Sequence[Piece]) -> pa.Table:
    """A row with a list is a playlist, and otherwise a file is one, even if it is empty."""
    if TRACK_LIST in table.column_names:
        (piece,) = pieces
        has_names = "name" in table.column_names
        names = ids.as_text(table["name"]).to_pylist() if has_names else [piece.title] * len(table)
        pids = [
            exports.provisional_pid(
                name or ("" if has_names else None), piece.file, piece.number << 32 | row
            )
            for row, name in enumerate(names)
        ]
        return put(
            put(table, "pid", pa.array(pids, pa.string())), "name", pa.array(names, pa.string())
        )
    numbers = np.arange(len(pieces))
    owners = np.append(np.repeat(numbers, [len(piece.table) for piece in pieces]), numbers)
    blanks = pa.table(
        [pa.nulls(len(pieces), field.type) for field in table.schema], table.schema.names
    )
    table = pa.concat_tables([table, blanks]).combine_chunks()
    pids = [exports.provisional_pid(piece.title, piece.file) for piece in pieces]
    if "name" not in table.column_names:
        table = put(table, "name", pa.array([p.title for p in pieces], pa.string()).take(owners))
    return put(table, "pid", pa.array(pids).take(owners))


def _with_pids_of_users(table: pa.Table) -> pa.Table:
    if "user" not in table.column_names:
        return table
    if "name" not in table.column_names:
        return put(table, "pid", table["user"])
    users = pc.replace_substring(ids.as_text(whole_ids(table["user"])), "/", r"\/")
    names = ids.as_text(table["name"]).fill_null("")
    return put(table, "pid", pc.binary_join_element_wise(users, names, "/"))


def _exploded(table: pa.Table, options: ReadOptions, tally: Tally) -> tuple[pa.Table, bool]:
    """Give each track of a list a row. Also say whether the tracks' artists are in the plural."""
    name = next((n for n in (ENTRY, "track_uri", TRACK_LIST) if n in table.column_names), None)
    if name is None or (name != TRACK_LIST and not is_list(table[name].type)):
        return table, False
    lists = ids.contiguous(table[name])
    lists = lists if is_list(lists.type) else list_cells.split(lists, options, tally)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    owners = np.repeat(np.arange(len(table)), np.maximum(lengths, 1))
    filled = lengths[owners] > 0
    positions = pa.array(np.cumsum(filled) - 1, mask=~filled)
    own = [n for n in ("pid", *PLAYLIST_COLUMNS) if n in table.column_names]
    own += [n for n in table.column_names if n.startswith(attributes.PREFIX)]
    long = {n: table[n].take(owners) for n in own}
    fields: dict[str, pa.Array] = {ENTRY if name == ENTRY else "track_uri": lists.flatten()}
    are_several = False
    if pa.types.is_struct(lists.type.value_type):
        fields, are_several = _fields_of(lists.flatten(), options, tally)
    for other in table.column_names:  # lists beside the tracks, such as their artists
        is_of_entries = other in TRACK_COLUMNS or other in options.entry_columns
        if is_of_entries and is_list((beside := ids.contiguous(table[other])).type):
            if not np.array_equal(pc.list_value_length(beside).fill_null(0), lengths):
                raise InputError(f"the lists of {other} and of tracks differ in length")
            fields.setdefault(other, beside.flatten())
    return pa.table(long | {n: values.take(positions) for n, values in fields.items()}), are_several


def _fields_of(
    tracks: pa.Array, options: ReadOptions, tally: Tally
) -> tuple[dict[str, pa.Array], bool]:
    """Return the standard columns of tracks that are objects."""
    table = pa.table(tracks.flatten(), tracks.type.names)
    sheet = Sheet.of_table(table)
    mapping = columns.of_tracks(sheet, options)
    tally.mappings[mapping] = None
    others = {  # Spotify's account export has a field for each kind of item
        reason: len(table) - table[key].null_count
        for key, reason in (
            ("episode", "episode"),
            ("localTrack", "local file"),
            ("audiobook", "audiobook"),
        )
        if key in table.column_names and pa.types.is_struct(table[key].type)
    }
    if "track" in table.column_names and table["track"].null_count:
        tally.skipped.update(others)
        tally.skipped["no track"] += max(table["track"].null_count - sum(others.values()), 0)
    found = mapping.positions
    if not found.keys() & {"track_uri", "track_name", *["artist_name"] * options.reads_rules}:
        if len(tracks) and "track" not in table.column_names:
            raise NotPlaylistsError(missing("track_uri", sheet, options))
        return {"track_uri": pa.nulls(len(table), pa.string())}, False
    decoded = pa.concat_tables(part for decode in sheet.decoders(found) for part in decode(tally))
    return {name: plain(decoded[name]) for name in found}, mapping.has_several_artists


def _without_other_kinds(table: pa.Table, tally: Tally) -> pa.Table:
    """Drop the albums and artists that a library's export lists among its tracks."""
    if KIND not in table.column_names:
        return table
    kinds = pc.utf8_lower(ids.as_text(table[KIND]))
    is_other = pc.is_in(kinds, pa.array(OTHER_KINDS))
    tally.skipped.update(kinds.filter(is_other).to_pylist())
    return table.filter(pc.invert(is_other))


def _only_spotify_ids(table: pa.Table, options: ReadOptions, tally: Tally) -> pa.Table:
    given = ids.as_text(table["track_uri"])
    is_sound = pc.or_(pc.match_substring_regex(given, _SPOTIFY), pc.is_in(given, NO_VALUE))
    is_sound = is_sound.fill_null(True)
    for stray in given.filter(pc.invert(is_sound))[:1].to_pylist():
        options.reject(tally, f"{stray[:60]!r} is not a Spotify URI", is_sound.false_count)
    return table.filter(is_sound) if is_sound.false_count else table


def _with_track_ids(table: pa.Table, tally: Tally) -> pa.Table:
    """Give the rows that name a song, but no id, an id that is made of the names."""
    if "track_uri" not in table.column_names:
        table = put(table, "track_uri", pa.nulls(len(table), pa.string()))
    given = whole_ids(table["track_uri"])
    is_placeholder = _placeholders(given)
    if is_placeholder is not None:
        given = pc.if_else(is_placeholder, None, ids.as_text(given))
    if not given.null_count:
        return put(table, "track_uri", given)
    had_track = np.zeros(len(table), bool) if is_placeholder is None else np.array(is_placeholder)
    for name in {"track_name", "artist_name", "artist_uri"} & set(table.column_names):
        had_track |= np.asarray(table[name].is_valid())
    if "track_name" in table.column_names:
        unnamed = ids.contiguous(pc.and_(given.is_null(), table["track_name"].is_valid()))
        made = songs.song_ids(table.filter(unnamed))
        is_void = pc.match_substring_regex(
            made, r"^song:(undefined|null|nan|na|)\|(undefined|null|nan|na)$"
        )
        made = pc.if_else(is_void, None, made)
        if made.null_count < len(made):
            given = pc.replace_with_mask(ids.as_text(given), unnamed, made)
    tally.skipped["no track"] += int(np.count_nonzero(had_track & np.asarray(given.is_null())))
    return put(table, "track_uri", given)


def _placeholders(given: pa.Array) -> pa.Array | None:
    """Mark the ids that are empty, or such as `NA` among ids that are numbers or Spotify's."""
    if not is_text(given.type):
        return None
    values = given.dictionary if pa.types.is_dictionary(given.type) else given
    shortest, _ = ids.length_range(values)
    if shortest > len("undefined") or (shortest and not ids.may_hold(values, "Nn-?")):
        return None
    text = ids.as_text(given)
    marks = pc.is_in(text, NO_VALUE)
    if marks.true_count:
        others = text.filter(pc.invert(marks)).drop_null()[:1000]
        are_alike = pc.match_substring_regex(others, rf"{_SPOTIFY}|^\d+(\.0)?$")
        if are_alike.false_count or not len(others):
            marks = pc.is_in(text, pa.array(["undefined", r"\N", "#N/A"]))
    return marks if marks.true_count or text.null_count > given.null_count else None


def _without_last_total(table: pa.Table, tally: Tally) -> pa.Table:
    """Drop a spreadsheet's last row of sums, unless it could be a playlist called `Total`."""
    if len(table) < 2 or str(table["pid"][-1]).lower() not in (
        "total",
        "totals",
        "grand total",
        "sum",
    ):
        return table
    if table["track_uri"][-1].is_valid and not str(table["pid"][-2]).isdecimal():
        return table
    tally.skipped["total"] += 1
    return table[:-1]


def _with_playlists(table: pa.Table, options: ReadOptions, tally: Tally) -> pa.Table:
    """Drop empty rows. A track that belongs to no playlist is malformed."""
    pids = ids.contiguous(table["pid"])
    pids = pids.dictionary_decode() if pa.types.is_dictionary(pids.type) else pids
    pids = ids.as_text(pids) if is_text(pids.type) else whole_ids(pids)
    if (is_placeholder := _placeholders(pids)) is not None:
        pids = pc.if_else(is_placeholder, None, pids)
    table = put(table, "pid", pids)
    if not pids.null_count:
        return table
    orphans = ids.as_text(table["track_uri"].filter(pids.is_null())).drop_null()
    if len(orphans):
        options.reject(tally, f"the row of track {orphans[0]} has no pid", len(orphans))
    return table.filter(pids.is_valid())


def _with_entry_columns(table: pa.Table, options: ReadOptions, tally: Tally) -> pa.Table:
    """Parse columns such as `added_at`. One that fails is dropped, unless the work needs it."""
    for name, column in ENTRY_COLUMNS.items():
        if column.parse is None or name not in table.column_names:
            continue
        cells = table[name]
        if is_text(cells.type):
            cells = ids.as_text(cells)
            cells = pc.if_else(pc.is_in(cells, NO_VALUE), None, cells)
        try:
            table = put(table, name, column.parse(cells))
        except (InputError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            if name in options.strict_columns:
                raise InputError(f"{name}: {cause(error)}") from error
            tally.notes[f"rows whose {name} is ambiguous or unreadable"] += len(table)
            table = table.drop_columns(name)
    return table


def _with_numbers(table: pa.Table, options: ReadOptions, tally: Tally) -> pa.Table:
    wanted: Mapping[str, pa.DataType] = {
        "pos": pa.int32(),
        "num_followers": pa.int64(),
        "duration_ms": pa.int64(),
    }
    for name, kind in wanted.items():
        if name not in table.column_names:
            continue
        with suppress(pa.ArrowInvalid):
            table = put(table, name, table[name].cast(kind))
            continue
        text = ids.as_text(table[name])
        text = pc.if_else(pc.is_in(text, NO_VALUE), None, text)
        grouped = pc.match_substring_regex(text, r"^\d{1,3}([, \x{a0}\x{202f}]\d{3})+$")
        text = pc.if_else(grouped, pc.replace_substring_regex(text, r"\D", ""), text)
        if name == "duration_ms":  # nothing depends on it, so no row is lost for it
            text = pc.replace_substring_regex(text, r"^(\d{4,})\.\d+$", r"\1")
        sound = pc.match_substring_regex(text, _WHOLE_NUMBER).fill_null(True)
        if sound.false_count and name == "duration_ms":
            tally.notes["durations that are not numbers"] += sound.false_count
            text = pc.if_else(sound, text, None)
        elif sound.false_count:
            row = pc.index(sound, False).as_py()
            pid = exports.shown(table["pid"][row].as_py())
            problem = f"{name} is {text[row].as_py()[:40]!r} in playlist {pid}, not a whole number"
            options.reject(
                tally, f"{problem} (--column {name}= ignores the column)", sound.false_count
            )
            table, text = table.filter(sound), text.filter(sound)
        table = put(table, name, pc.replace_substring_regex(text, _WHOLE_NUMBER, r"\1").cast(kind))
    return table

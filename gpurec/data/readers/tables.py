"""A table under the standard column names becomes a `Part`, whatever file it came from."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data import ids, parts, songs
from gpurec.data.playlists import PLAYLIST_COLUMNS, TRACK_COLUMNS
from gpurec.data.readers import columns
from gpurec.data.readers.options import ReadOptions
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError

_NOT_TRACKS = {"episode": "spotify:episode:", "local file": "spotify:local:"}
_WHOLE_NUMBER = r"^\s*(-?\d{1,18})(?:\.0{1,2})?\s*$"


def standard(table: pa.Table, found: Mapping[str, int]) -> pa.Table:
    return pa.table({name: table.column(place) for name, place in found.items()})


def to_part(
    table: pa.Table, options: ReadOptions, skipped: Counter[str] | None = None, typed: bool = True
) -> parts.Part:
    """`typed` is false for formats in which every id is text, such as CSV."""
    skipped = Counter(skipped)
    table = _long(_with_pids(table), options)
    table = _with_track_ids(with_first_artists(table))
    table = _with_numbers(_with_playlists(table, options, skipped), options, skipped)

    pids, owners = _number_ids(table["pid"])
    details = _described(table, PLAYLIST_COLUMNS)
    details = details.take(_first_rows(details, owners, len(pids)))
    track_ids, items = _number_ids(table["track_uri"])
    track_ids = ids.spotify_uris(track_ids)
    is_track = _count_non_tracks(track_ids, items, skipped)
    text_ids = frozenset(n for n in ("pid", "track_uri") if typed and _is_text(table[n].type))
    if not is_track.all():
        table, owners, items = table.filter(is_track), owners[is_track], items[is_track]

    tracks = _described(table, TRACK_COLUMNS)
    precedence = np.zeros(len(track_ids), np.int64)
    if tracks.num_columns > 1 and len(tracks):
        by_row = parts.precedence(tracks, pids, owners)
        rows = parts.best_rows(items, len(track_ids), by_row)
        held = np.zeros(len(track_ids), bool)
        held[items] = True  # a stored dictionary may list ids that these rows do not use
        tracks, precedence = tracks.take(rows), np.where(held, by_row[rows], 1 << 48)
    else:
        tracks, precedence = pa.table({"": track_ids}), precedence + (1 << 48)
    return parts.Part(
        _typed(details, "pid", pids, PLAYLIST_COLUMNS),
        _typed(tracks, "track_uri", track_ids, TRACK_COLUMNS),
        precedence,
        owners,
        items,
        _positions(table),
        text_ids,
        skipped,
    )


def of_numbered(
    details: pa.Table, tracks: pa.Table, entries: Rows, positions: pa.Array
) -> parts.Part:
    """For a format that gives each playlist whole: `tracks` are in order of their first entry."""
    pids = ids.as_text(details["pid"])
    track_ids = ids.spotify_uris(ids.as_text(tracks["track_uri"]))
    if pids.null_count or track_ids.null_count:
        raise InputError("a pid or a track_uri is empty")
    skipped: Counter[str] = Counter()
    is_track, owners = _count_non_tracks(track_ids, entries.items, skipped), entries.owners()
    first_owners = np.zeros(len(tracks), np.int32)
    first_owners[entries.items[::-1]] = owners[::-1]
    return parts.Part(
        _typed(details, "pid", pids, PLAYLIST_COLUMNS),
        described := _typed(tracks, "track_uri", track_ids, TRACK_COLUMNS),
        parts.precedence(described, pids, first_owners),
        owners[is_track],
        entries.items[is_track],
        positions.fill_null(parts.NO_POSITION).to_numpy()[is_track],
        frozenset({"track_uri", *(["pid"] if _is_text(details["pid"].type) else [])}),
        skipped,
    )


def put(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    if name in table.column_names:
        table = table.drop_columns(name)
    return table.append_column(name, values)


def _first_rows(details: pa.Table, owners: Array, playlists: int) -> Array:
    """Each playlist's fullest row. One that is no fuller than the row above need not be tried."""
    differs = np.diff(owners, prepend=np.int32(-1)) != 0
    for column in details.columns:
        if 0 < column.null_count < len(column):
            differs[1:] |= np.diff(ids.whole(column).is_null().to_numpy(zero_copy_only=False))
    tried = np.flatnonzero(differs)
    return tried[parts.fullest_rows(details.take(tried), owners[tried], playlists)]


def _with_pids(table: pa.Table) -> pa.Table:
    if "pid" in table.column_names:
        return table
    if "name" not in table.column_names:
        return put(table, "pid", table["user"])
    users = pc.replace_substring(ids.as_text(table["user"]), "/", r"\/")
    names = ids.as_text(table["name"]).fill_null("")
    return put(table, "pid", pc.binary_join_element_wise(users, names, "/"))


def _long(table: pa.Table, options: ReadOptions) -> pa.Table:
    """A row for each track, where the table has a row for each playlist."""
    name = next((n for n in ("track_uri", columns.TRACK_LIST) if n in table.column_names), None)
    if name is None or (name == "track_uri" and not _is_list(table[name].type)):
        return table
    lists = ids.whole(table[name])
    if not _is_list(lists.type):
        lists = _split_lists(lists)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    owners = np.repeat(np.arange(len(table)), np.maximum(lengths, 1))
    filled = lengths[owners] > 0
    tracks = lists.flatten().take(pa.array(np.cumsum(filled) - 1, mask=~filled))
    long = table.select([n for n in ("pid", *PLAYLIST_COLUMNS) if n in table.column_names])
    long = long.take(owners)
    if not pa.types.is_struct(tracks.type):
        for other in table.column_names:  # lists beside the tracks, such as their artists
            beside = ids.whole(table[other])
            if other in TRACK_COLUMNS and _is_list(beside.type):
                if not np.array_equal(pc.list_value_length(beside).fill_null(0), lengths):
                    raise InputError(f"the lists of {other} and of tracks differ in length")
                places = pa.array(np.cumsum(filled) - 1, mask=~filled)
                long = put(long, other, beside.flatten().take(places))
        return put(long, "track_uri", tracks)
    # Inside a track, `id` and `name` are the track's.
    own = {"id": "track_id", "name": "track_name", "title": "track_name"}
    header = [own.get(field.name, field.name) for field in tracks.type] + ["pid"]
    for column, place in columns.resolve(header, ReadOptions(ranked=options.ranked)).items():
        if column in ("track_uri", "pos", *TRACK_COLUMNS):
            long = put(long, column, tracks.flatten()[place])
    return long


def _split_lists(cells: pa.Array) -> pa.Array:
    """Lists written in one cell: `["a", "b"]`, `a;b`, `a|b`, `a,b`, or failing those, `a b`."""
    if not (_is_text(cells.type) or pa.types.is_null(cells.type)):
        raise InputError(
            "the column of tracks holds no lists; name the ids with --column track_uri="
        )
    text = pc.replace_substring_regex(ids.as_text(cells), r"""^\s*\[\s*['"]?|['"]?\s*\]\s*$""", "")
    for mark in (r"""['"]\s*,?\s*['"]""", r"\s*\|\s*", r"\s*;\s*", r"\s*,\s*"):
        if pc.match_substring_regex(text, mark).true_count:
            return pc.split_pattern_regex(text, mark)
    return pc.utf8_split_whitespace(text)


def with_first_artists(table: pa.Table) -> pa.Table:
    """Where a track credits a list of artists, the first is its own."""
    for name in ("artist_uri", "artist_name"):
        if name not in table.column_names:
            continue
        credits = table[name]
        if name == "artist_uri" and _joins_spotify_artists(credits):
            credits = pc.split_pattern_regex(ids.as_text(credits), r"\s*[,;]\s*")
        if _is_list(credits.type):
            credits = ids.whole(credits).cast(pa.list_(pa.string()))
            lengths = pc.list_value_length(credits)
            first = pc.list_element(pc.if_else(pc.greater(lengths, 0), credits, None), 0)
            others = pc.if_else(pc.greater(lengths, 1), pc.list_slice(credits, 1), None)
            table = put(put(table, name, first), f"other_{name}s", others)
    return table


def _joins_spotify_artists(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.string(), pa.large_string()):
        return False
    long = column.filter(pc.greater(pc.binary_length(column), 2 * len("spotify:artist:") + 22))
    return bool(pc.any(pc.starts_with(long, "spotify:artist:")).as_py())


def _with_track_ids(table: pa.Table) -> pa.Table:
    """Rows that name a song but give no id get one made of the names."""
    if "track_uri" not in table.column_names:
        table = put(table, "track_uri", pa.nulls(len(table), pa.string()))
    if "track_name" not in table.column_names or not table["track_uri"].null_count:
        return table
    unnamed = ids.whole(pc.and_(table["track_uri"].is_null(), table["track_name"].is_valid()))
    made = songs.provisional_ids(table.filter(unnamed))
    if made.null_count == len(made):
        return table
    given = ids.as_text(whole_ids(table["track_uri"]))
    return put(table, "track_uri", pc.replace_with_mask(given, unnamed, made))


def _with_playlists(table: pa.Table, options: ReadOptions, skipped: Counter[str]) -> pa.Table:
    """Without empty rows. A track that belongs to no playlist is malformed."""
    pids = table["pid"]
    if _is_text(pids.type):
        table = put(table, "pid", pids := ids.as_text(pids))
    if not pids.null_count:
        return table
    orphans = ids.as_text(table["track_uri"].filter(pids.is_null())).drop_null()
    if len(orphans):
        options.reject(skipped, f"the row of track {orphans[0]} has no pid", len(orphans))
    return table.filter(pids.is_valid())


def _with_numbers(table: pa.Table, options: ReadOptions, skipped: Counter[str]) -> pa.Table:
    for name in ("pos", "num_followers", "duration_ms"):
        if name not in table.column_names:
            continue
        wanted = pa.int32() if name == "pos" else pa.int64()
        with suppress(pa.ArrowInvalid):
            table = put(table, name, table[name].cast(wanted))
            continue
        text = ids.as_text(table[name])
        sound = pc.match_substring_regex(text, _WHOLE_NUMBER).fill_null(True)
        if sound.false_count:
            row = pc.index(sound, False).as_py()
            problem = f"{name} is {text[row].as_py()!r} in playlist {table['pid'][row]}"
            options.reject(skipped, f"{problem}, not a whole number", sound.false_count)
        digits = pc.replace_substring_regex(text.filter(sound), _WHOLE_NUMBER, r"\1")
        table = put(table.filter(sound), name, digits.cast(wanted))
    return table


def whole_ids(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """pandas turns integers with gaps into floats, which are exact only up to 2**53."""
    values = ids.whole(column)
    if pa.types.is_nested(values.type):
        raise InputError(f"ids are text or integers, not {values.type}")
    if not pa.types.is_floating(values.type):
        return values
    values = pc.if_else(pc.is_nan(values), None, values)
    if (pc.max(pc.abs(values)).as_py() or 0) >= 2**53:
        raise InputError("ids this large lose digits as floats; store them as text or integers")
    return values.cast(pa.int64())


def _number_ids(column: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    distinct, codes = ids.number(whole_ids(column))
    text = ids.as_text(distinct)
    if text.null_count:
        present = text.is_valid().to_numpy(zero_copy_only=False)
        numbers = np.append(np.where(present, np.cumsum(present) - 1, ids.UNKNOWN), ids.UNKNOWN)
        text, codes = text.drop_null(), numbers.astype(np.int32)[codes]
    text.validate(full=True)
    return text, codes


def _count_non_tracks(track_ids: pa.Array, items: Array, skipped: Counter[str]) -> Array:
    """Marks the rows that hold a track, and counts episodes and local files."""
    is_track: Array = items != ids.UNKNOWN
    for reason, prefix in _NOT_TRACKS.items():
        marks = pc.starts_with(track_ids, prefix)
        if marks.true_count:
            rows = marks.to_numpy(zero_copy_only=False)[items] & is_track
            skipped[reason] += int(rows.sum())
            is_track &= ~rows
    return is_track


def _positions(table: pa.Table) -> Array | None:
    if "pos" in table.column_names:
        positions: Array = table["pos"].fill_null(parts.NO_POSITION).to_numpy()
        return positions
    if "score" not in table.column_names:
        return None
    # Float bits, turned so that they sort as integers with the best score first.
    bits = table["score"].cast(pa.float64()).to_numpy().astype(np.float32).view(np.int32)
    return np.where(bits < 0, bits & 0x7FFFFFFF, -bits).astype(np.int32)


def _described(table: pa.Table, wanted: Mapping[str, pa.DataType]) -> pa.Table:
    """The wanted columns, after one without nulls that keeps the table's length."""
    present = {name: table[name] for name in wanted if name in table.column_names}
    return pa.table({"": np.zeros(len(table), bool), **present})


def _typed(table: pa.Table, key: str, keys: pa.Array, types: Mapping[str, pa.DataType]) -> pa.Table:
    typed = {key: keys}
    for name in table.column_names[1:]:
        is_text = types[name] == pa.string()
        typed[name] = ids.as_text(table[name]) if is_text else table[name].cast(types[name])
    return pa.table(typed)


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)

"""Exportify's CSVs: a file for each playlist, with no pid, in two families of layout.

One family joins artists with `;` under an English header. The other gives artist URIs too,
joins with `, `, writes a comma in a name as `\\,`, and translates its header but not its order.
"""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data import ids
from gpurec.data.readers import columns, exports, tables
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions
from gpurec.data.readers.sources import Source

_FIXED_ORDER = ("track_uri", "track_name", "artist_uri", "artist_name", "album_uri", "album_name")


def is_translated(header: Sequence[str]) -> bool:
    """Every language keeps the letters URI; a database's `track_uri` is no export."""
    uris = header[0 : len(_FIXED_ORDER) : 2]
    return len(header) >= len(_FIXED_ORDER) and all(
        "uri" in n.lower() and "_" not in n for n in uris
    )


def recognise(
    header: Sequence[str], first_row: Sequence[str], options: ReadOptions
) -> dict[str, int] | None:
    """The places of the standard columns, if this is an export."""
    try:
        columns.resolve(header, options)
    except NotPlaylistsError:
        pass
    else:
        return None
    if options.columns:
        return None
    if "artistnames" in map(columns.simplify, header) and "artist_names" not in header:
        found = columns.resolve([*header, "pid"], ReadOptions())
        return {name: place for name, place in found.items() if place < len(header)}
    kinds = [cell.split(":")[1:2] for cell in first_row[0:6:2]]
    by_values = kinds == [["track"], ["artist"], ["album"]] and "_" not in header[0]
    if len(header) < len(_FIXED_ORDER) or not (by_values or is_translated(header)):
        return None
    durations = [at for at, name in enumerate(header) if "(ms)" in name.lower()]
    found = {name: at for at, name in enumerate(_FIXED_ORDER)}
    return found | ({"duration_ms": durations[0]} if durations else {})


def as_playlist(
    table: pa.Table, source: Source, options: ReadOptions, skipped: Counter[str]
) -> pa.Table:
    if "track_uri" in table.column_names:
        uris = ids.spotify_uris(ids.whole(table["track_uri"]))
        sound = pc.starts_with(uris, "spotify:").fill_null(True)
        for stray in uris.filter(pc.invert(sound))[:1].to_pylist():
            options.reject(skipped, f"{stray!r} is not a Spotify URI", sound.false_count)
        table = table.filter(sound)
    names = table["artist_name"]
    if "artist_uri" in table.column_names:
        names = pc.replace_substring(pc.replace_substring(names, ", ", "\0"), "\\\0", ", ")
        names = pc.split_pattern(pc.replace_substring(names, "\\,", ","), "\0")
    else:
        names = pc.split_pattern_regex(names, r";\s*")
    table = tables.put(table, "artist_name", names)
    return exports.named(table, source.name.stem.replace("_", " "), source)

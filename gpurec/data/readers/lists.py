"""Lists of tracks or artists, as rules give them, and lists of pids."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpurec.data import ids, songs
from gpurec.data.readers import columns, delimited, json_lines, objects, reading, sources, tables
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions
from gpurec.data.readers.sources import Source
from gpurec.errors import InputError

SCHEMA = pa.schema(
    dict.fromkeys(
        ("pid", "id", "track_uri", "track_name", "artist_uri", "artist_name", "album_name"),
        pa.string(),
    )
)
"""`id` is for a plain list, which does not say whether it holds tracks or artists."""


def read_lists(data: Any) -> Iterator[tuple[str, pa.Table]]:
    """The name and rows of each file; or of a frame, a list of ids, or a dict of pid to ids."""
    if not reading.places(data):
        with reading.blaming("the rule"):
            yield "the rule", _conformed(_of_object(data))
        return
    with reading.local_copies(data) as copies:
        for source in (source for path in copies.paths for source in sources.under(path)):
            with reading.blaming(source):
                yield copies.restore(str(source)), _conformed(_of_file(source))


def read_pids(data: Any, options: ReadOptions) -> pa.Array:
    """The pids in some files or a frame, or the given pids themselves."""
    items = list(data) if isinstance(data, list | tuple | set | range) else [data]
    found = [pa.array([], pa.string())]
    for item in items:
        if isinstance(item, str | int | np.integer) and not reading.places([item]):
            found.append(pa.array([str(item)]))
            continue
        try:
            found.append(ids.as_text(reading.read_playlists(item, options).pids))
        except NotPlaylistsError:
            found += [
                pc.coalesce(rows["pid"], rows["id"]).combine_chunks()
                for _, rows in read_lists(item)
            ]
    return pa.concat_arrays(found).drop_null()


def _of_object(data: Any) -> pa.Table:
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return _recognised(objects.without_views(pa.table(data)))
    if isinstance(data, Mapping):
        lists = {pid: [own] if isinstance(own, str | int) else own for pid, own in data.items()}
        pids = [str(pid) for pid, own in lists.items() for _ in own]
        return pa.table({"pid": pids, "id": [str(i) for own in lists.values() for i in own]})
    return pa.table({"id": [str(item) for item in data]})


def _of_file(source: Source) -> pa.Table:
    if source.suffix in (".parquet", ".pq"):
        return _recognised(pq.ParquetFile(source.read()).read())
    if source.suffix in (".jsonl", ".ndjson"):
        return _recognised(objects.of_records(json_lines.records(source)))
    if source.suffix == ".json":
        return reading.read_playlists(Path(str(source))).tracks
    if (
        source.suffix not in (".m3u", ".m3u8")
        and (table := delimited.whole_table(source)) is not None
    ):
        return _recognised(table)
    text = str(source.read(), "utf-8-sig").replace("\r", "\n")
    lines = pc.utf8_trim_whitespace(pc.split_pattern([text], "\n").flatten())
    lines = lines.filter(pc.and_not(pc.not_equal(lines, ""), pc.starts_with(lines, "#")))
    if source.suffix in (".csv", ".tsv"):
        lines = delimited.only_cells(lines.to_pylist())
    return pa.table({"id": lines})


def _recognised(table: pa.Table) -> pa.Table:
    found = columns.recognise(table.column_names, ReadOptions())
    if "pid" not in found and "user" in found:
        found["pid"] = found["user"]
    if not found.keys() & {"track_uri", "artist_uri", "artist_name"}:
        if table.num_columns != 1:
            raise InputError(f"no track_uri, artist_uri or artist_name among {table.column_names}")
        return table.rename_columns(["id"])
    return tables.with_first_artists(tables.standard(table, found))


def _conformed(table: pa.Table) -> pa.Table:
    """Under `SCHEMA`, without empty rows. A row that names a song gets its `song:` id."""
    cells = {
        name: ids.as_text(tables.whole_ids(table[name]))
        if name in table.column_names
        else pa.nulls(len(table), pa.string())
        for name in SCHEMA.names
    }
    cells["track_uri"] = ids.spotify_uris(cells["track_uri"])
    if cells["track_uri"].null_count and cells["track_name"].null_count < len(table):
        cells["track_uri"] = pc.coalesce(cells["track_uri"], songs.song_ids(pa.table(cells)))
    named = pc.coalesce(*(cells[n] for n in ("id", "track_uri", "artist_uri", "artist_name")))
    return pa.table(cells).filter(named.is_valid())

"""M3U: a playlist to a file, in which a path is an id."""

import re
from collections.abc import Iterator

import pyarrow as pa

from gpurec.data.parts import Part
from gpurec.data.readers import exports, tables
from gpurec.data.readers.options import ReadOptions, Task
from gpurec.data.readers.sources import Source

_INFO = re.compile(r'#EXTINF:\s*(-?[\d.]*)(?:[^,"]|"[^"]*")*,\s*(?:(.*?) - )?(.*)', re.IGNORECASE)
_SCHEMA = pa.schema(
    dict.fromkeys(("track_uri", "track_name", "artist_name"), pa.string())
    | {"duration_ms": pa.int64()}
)


def tasks(source: Source, options: ReadOptions) -> Iterator[Task]:
    def read() -> list[Part]:
        name, rows = source.name.stem, []
        described: dict[str, object] = {}
        for line in map(str.strip, re.split(r"[\r\n]+", str(source.read(), "utf-8-sig"))):
            if line.upper().startswith("#PLAYLIST:"):
                name = line.partition(":")[2].strip() or name
            elif info := _INFO.match(line):
                seconds = re.fullmatch(r"\d{1,9}(\.\d*)?", info[1])
                duration = round(float(seconds[0]) * 1000) if seconds else None
                described = {"artist_name": info[2], "track_name": info[3], "duration_ms": duration}
            elif line and not line.startswith("#"):
                rows.append({"track_uri": line, **described})
                described = {}
        table = exports.named(pa.Table.from_pylist(rows, _SCHEMA), name, source)
        return [tables.to_part(table, options)]

    yield read

"""Whole JSON files: MPD slices, the challenge set, Spotify's account export, lists of rows."""

import codecs
from collections import Counter
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from gpurec.data import ids
from gpurec.data.parts import Part
from gpurec.data.playlists import TRACK_COLUMNS
from gpurec.data.readers import exports, json_lines, tables
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions
from gpurec.data.readers.sources import Source
from gpurec.data.rows import Rows, offsets_of
from gpurec.errors import InputError, cause

_TRACKS_IN_CACHE = 1_000


class _Track(msgspec.Struct, gc=False):
    track_uri: str
    pos: int | None = None
    track_name: str | None = None
    artist_uri: str | None = None
    artist_name: str | None = None
    album_uri: str | None = None
    album_name: str | None = None
    duration_ms: int | None = None


class _ExportedTrack(msgspec.Struct, rename="camel"):
    track_uri: str | None = None
    track_name: str | None = None
    artist_name: str | None = None
    album_name: str | None = None


class _ExportedItem(msgspec.Struct, rename="camel"):
    track: _ExportedTrack | None = None
    local_track: Any = None


class _Playlist(msgspec.Struct, gc=False):
    pid: int | str | None = None
    name: str | None = None
    description: str | None = None
    num_followers: int | None = None
    tracks: list[_Track] | None = None
    items: list[_ExportedItem] | None = None
    exported_followers: int | None = msgspec.field(default=None, name="numberOfFollowers")


class _Document(msgspec.Struct):
    playlists: list[_Playlist] | None = None


def read(source: Source, options: ReadOptions) -> list[Part]:
    text = memoryview(source.read())
    text = text[len(codecs.BOM_UTF8) :] if bytes(text[:3]) == codecs.BOM_UTF8 else text
    try:
        document = msgspec.json.decode(text, type=_Document | list[Any])
    except msgspec.ValidationError as error:
        raise InputError(cause(error)) from error
    except msgspec.DecodeError as error:
        raise InputError(f"cut off, or not JSON ({cause(error)})") from error

    if isinstance(document, list):
        records = [row for row in document if isinstance(row, dict)]
        return [tables.to_part(json_lines.to_table(records, source, options, {}), options)]
    if document.playlists is None:
        raise NotPlaylistsError("JSON with no `playlists`")
    if any(playlist.items is not None for playlist in document.playlists):
        return [_account_export(document.playlists, source, options)]
    return [_slice(document.playlists)] if document.playlists else []


def _slice(playlists: list[_Playlist]) -> Part:
    for number, playlist in enumerate(playlists):
        if playlist.pid is None or playlist.tracks is None:
            raise InputError(f"playlist {number + 1} has no `pid` or no `tracks`")
    lengths = np.array([len(playlist.tracks or ()) for playlist in playlists])
    entries = list(chain.from_iterable(playlist.tracks or () for playlist in playlists))
    names = ("pid", "name", "description", "num_followers")
    details = {name: json_lines.to_array(list(map(attrgetter(name), playlists))) for name in names}

    # Turning Python strings into columns is the main cost, so it is done once for each track.
    track_ids, items = ids.number(pa.array([track.track_uri for track in entries], pa.string()))
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(items), prepend=-1))
    distinct = [entries[row] for row in first_rows.tolist()]
    blocks = range(0, len(distinct) + 1, _TRACKS_IN_CACHE)
    tracks = pa.concat_tables(_columns(distinct[at : at + _TRACKS_IN_CACHE]) for at in blocks)
    positions = pa.array([track.pos for track in entries], pa.int32())
    rows = Rows(offsets_of(lengths), items)
    tracks = tracks.add_column(0, "track_uri", track_ids)
    return tables.of_numbered(pa.table(details), tracks, rows, positions)


def _columns(tracks: list[_Track]) -> pa.Table:
    names = [name for name in TRACK_COLUMNS if name in _Track.__struct_fields__]
    return pa.table(
        {n: pa.array(list(map(attrgetter(n), tracks)), TRACK_COLUMNS[n]) for n in names}
    )


def _account_export(playlists: list[_Playlist], source: Source, options: ReadOptions) -> Part:
    rows = []
    skipped: Counter[str] = Counter()
    for ordinal, playlist in enumerate(playlists):
        details = {
            "pid": exports.provisional_pid(playlist.name or "", source, ordinal),
            "name": playlist.name,
            "description": playlist.description,
            "num_followers": playlist.exported_followers,
        }
        rows.append(details | msgspec.structs.asdict(_ExportedTrack()))
        for item in playlist.items or []:
            if item.track:
                rows.append(details | msgspec.structs.asdict(item.track))
            else:
                skipped["local file" if item.local_track else "episode"] += 1
    return tables.to_part(pa.Table.from_pylist(rows), options, skipped)

"""Whole JSON files: MPD slices, the challenge set, Spotify's account export, lists of rows."""

import codecs
from collections import Counter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from gpurec.data import ids
from gpurec.data.parts import Part
from gpurec.data.readers import exports, json_lines, tables
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions
from gpurec.data.readers.sources import Source
from gpurec.errors import InputError, cause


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


_NO_TRACK = _Track("")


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
    return [_slice(document.playlists, options)] if document.playlists else []


def _slice(playlists: list[_Playlist], options: ReadOptions) -> Part:
    for number, playlist in enumerate(playlists):
        if playlist.pid is None or playlist.tracks is None:
            raise InputError(f"playlist {number + 1} has no `pid` or no `tracks`")
    lists = [playlist.tracks or [_NO_TRACK] for playlist in playlists]
    entries = [track for tracks in lists for track in tracks]
    owners = np.repeat(np.arange(len(lists)), [len(tracks) for tracks in lists])
    details = {
        name: json_lines.to_array([getattr(playlist, name) for playlist in playlists]).take(owners)
        for name in ("pid", "name", "description", "num_followers")
    }

    # Turning Python strings into columns is the main cost, so it is done once for each track.
    track_ids, items = ids.number(pa.array([track.track_uri for track in entries], pa.string()))
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(items), prepend=-1))
    distinct = [msgspec.structs.astuple(entries[row]) for row in first_rows.tolist()]
    described = {
        name: pa.DictionaryArray.from_arrays(items, pa.array(values, pa.string()))
        if name != "duration_ms"
        else pa.array(values, pa.int64()).take(items)
        for name, values in zip(_Track.__struct_fields__, zip(*distinct, strict=True), strict=True)
        if name not in ("track_uri", "pos")
    }
    described["track_uri"] = pa.DictionaryArray.from_arrays(items, track_ids)
    described["pos"] = pa.array([track.pos for track in entries], pa.int64())
    return tables.to_part(pa.table(details | described), options)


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

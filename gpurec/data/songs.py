"""A song is an artist and a name. It stands in for a track whose row has no id."""

import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data import ids
from gpurec.data.collector import Collector
from gpurec.data.parts import Part
from gpurec.data.playlists import Playlists
from gpurec.data.rows import Array

PREFIX = "song:"

_ALBUM_MARK = "\x1f"


def fold(text: str) -> str:
    """Text with letter case, Unicode forms and runs of spaces evened out."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def folded(table: pa.Table, column: str) -> pa.Array:
    """A column put through `fold`; the empty string where there is nothing."""
    if column not in table.column_names:
        return pa.repeat("", len(table))
    distinct, codes = ids.number(ids.as_text(table[column]).fill_null(""))
    return folded_texts(distinct).take(codes)


def folded_texts(texts: pa.Array) -> pa.Array:
    """`fold` for each. Nearly all are plain ASCII, which Arrow does without Python."""
    texts = texts.fill_null("")
    special = pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.match_substring(texts, "  "))
    others = pa.array([fold(text) for text in texts.filter(special).to_pylist()], pa.string())
    return pc.replace_with_mask(pc.ascii_lower(pc.ascii_trim_whitespace(texts)), special, others)


def are_made_up(track_ids: pa.Array) -> Array:
    """Marks the ids that `song_ids` made."""
    if not pa.types.is_string(track_ids.type):
        return np.zeros(len(track_ids), bool)
    marks: Array = pc.starts_with(track_ids, PREFIX).to_numpy(zero_copy_only=False)
    return marks


def song_ids(tracks: pa.Table) -> pa.Array:
    """`song:artist|name` for each row; null for one with no name."""
    artists = pc.replace_substring(folded(tracks, "artist_name"), "|", r"\|")
    names = folded(tracks, "track_name")
    joined = pc.binary_join_element_wise(PREFIX, artists, "|", names, "")
    return pc.if_else(pc.equal(names, ""), None, joined)


def provisional_ids(tracks: pa.Table) -> pa.Array:
    """Song ids that also carry the album, until `identify` has used it."""
    return pc.binary_join_element_wise(song_ids(tracks), folded(tracks, "album_name"), _ALBUM_MARK)


def identify(playlists: Playlists) -> Playlists:
    """Replace each provisional id: by the id that the song has in another row, or for good."""
    track_ids = playlists.track_ids
    if not are_made_up(track_ids).any():
        return playlists
    unnamed = pc.match_substring(track_ids, _ALBUM_MARK).to_numpy(zero_copy_only=False)
    counts = playlists.entries.transposed(len(track_ids)).lengths()
    by_id = ids.order(track_ids)
    by_popularity = by_id[np.argsort(-counts[by_id], kind="stable")]
    catalog = playlists.tracks.take(by_popularity[~unnamed[by_popularity]])
    wanted = playlists.tracks.filter(unnamed)

    found = match(wanted, catalog)
    known = ids.taken(ids.whole(catalog["track_uri"]), found)
    track_ids = pc.replace_with_mask(track_ids, unnamed, pc.coalesce(known, song_ids(wanted)))
    part = Part.of_playlists(
        replace(playlists, tracks=playlists.tracks.set_column(0, "track_uri", track_ids))
    )
    part.precedence += unnamed.astype(np.int64) << 40  # a row with an id describes it best
    collector = Collector()
    collector.add(part)
    return collector.finish()


def match(wanted: pa.Table, catalog: pa.Table) -> Array:
    """Each wanted song's row in a catalogue that is in order of popularity, or `UNKNOWN`.

    The same album comes first, then the most popular release.
    """
    wanted_songs = song_ids(wanted)
    nearby = pc.is_in(folded(catalog, "artist_name"), folded(wanted, "artist_name"))
    rows = np.append(pc.indices_nonzero(nearby).to_numpy().astype(np.int64), ids.UNKNOWN)
    catalog = catalog.filter(nearby)
    on_album = pc.index_in(provisional_ids(wanted), provisional_ids(catalog), skip_nulls=True)
    anywhere = pc.index_in(wanted_songs, song_ids(catalog), skip_nulls=True)
    on_album = pc.if_else(pc.equal(folded(wanted, "album_name"), ""), None, on_album)
    found: Array = rows[pc.coalesce(on_album, anywhere).fill_null(ids.UNKNOWN).to_numpy()]
    return found

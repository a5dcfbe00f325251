"""Which column of someone's table is which of ours."""

import re
from collections.abc import Sequence

from gpurec.data.playlists import COLUMNS
from gpurec.data.readers.options import NotPlaylistsError, ReadOptions
from gpurec.data.readers.sources import Source
from gpurec.errors import InputError

TRACK_LIST = "tracks"

# Each standard name, then its other names in falling order of certainty. Names are
# compared in lower case and without punctuation; those in one string are equally certain.
_OTHER_NAMES = {
    "pid": ["playlistid playlisturi listid sessionid"],
    "user": ["userid", "username"],
    "track_uri": ["trackid songid itemid songuri spotifyuri spotifyid trackurl", "uri tid"],
    TRACK_LIST: ["trackuris trackids songids itemids songs items"],
    "pos": ["position"],
    "name": ["playlistname playlisttitle"],
    "description": ["playlistdescription"],
    "num_followers": ["followers numberoffollowers"],
    "track_name": ["songname tracktitle songtitle"],
    "artist_uri": ["artistid artisturis artistids"],
    "artist_name": ["artistnames", "artist artists"],
    "album_uri": ["albumid"],
    "album_name": ["albumtitle", "album"],
    "duration_ms": ["trackdurationms"],
}
_TRACK_WORDS = "song track item"
_KEYS = ("pid", "user", "track_uri", TRACK_LIST)


def simplify(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def resolve(header: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """The place in `header` of each standard column that it has."""
    found = recognise(header, options)
    has_playlist = "pid" in found or "user" in found
    has_tracks = bool(found.keys() & {"track_uri", TRACK_LIST}) or _names_songs(found)
    if not (has_playlist and has_tracks):
        missing = "track_uri" if has_playlist else "pid"
        raise NotPlaylistsError(
            f"no {missing} column among {_listed(header)}; "
            f"if one of them is it, say so with --column {missing}=NAME"
        )
    if "pid" in found:
        found.pop("user", None)
    if "track_uri" in found:
        found.pop(TRACK_LIST, None)
    if options.only is not None and "track_uri" in found and "pid" in found:
        found = {name: at for name, at in found.items() if name in {*_KEYS, "pos", *options.only}}
    return found


def of_file(header: Sequence[str], source: Source, options: ReadOptions) -> dict[str, int]:
    """`resolve`, but a folder's recommendations are not taken for its playlists."""
    is_output = {"rank", "score", "source"} <= {simplify(name) for name in header}
    if is_output and source.found and not options.ranked:
        raise NotPlaylistsError("recommendations")
    return resolve(header, options)


def familiarity(header: Sequence[str], options: ReadOptions) -> int:
    """How many of these cells are the name of a column."""
    known = {*map(simplify, COLUMNS), *map(simplify, options.columns.values()), "playlist"}
    known |= {*_OTHER_NAMES, *_TRACK_WORDS.split()}
    known |= {word for tiers in _OTHER_NAMES.values() for tier in tiers for word in tier.split()}
    return sum(simplify(cell) in known for cell in header)


def recognise(header: Sequence[str], options: ReadOptions) -> dict[str, int]:
    simple = [simplify(name) for name in header]
    found: dict[str, int] = {}

    def claim(standard: str, *tiers: str) -> None:
        for tier in tiers:
            taken = found.values()
            places = [
                at for at, name in enumerate(simple) if name in tier.split() and at not in taken
            ]
            if standard in found or not places:
                continue
            if len(places) > 1:
                raise InputError(
                    f"{standard} could be any of {_listed([header[at] for at in places])}; "
                    f"choose with --column {standard}=NAME"
                )
            found[standard] = places[0]

    for standard, theirs in options.columns.items():
        if theirs in header:
            found[standard] = list(header).index(theirs)
        claim(standard, simplify(theirs))
        if standard not in found and simplify(standard) not in simple:
            raise NotPlaylistsError(f"no column {theirs!r} among {_listed(header)}")
    if options.ranked:
        claim("pos", "rank")
        claim("score", "score")
    for standard in dict.fromkeys([*COLUMNS, *_OTHER_NAMES]):
        claim(standard, simplify(standard), *_OTHER_NAMES.get(standard, ()))

    # Bare words mean what the other columns leave open.
    by_artist = "artist_name" in found
    if "track_uri" in found or by_artist:
        claim("track_name", "song track", "title" if by_artist else "")
    claim("track_uri", _TRACK_WORDS)
    claim("name" if found.keys() & {"pid", "user"} else "pid", "playlist")
    claim("name", "title")
    if not found.keys() & {"pid", "user"} and "name" in found and simple[found["name"]] != "name":
        found["pid"] = found["name"]
    return found


def _names_songs(found: dict[str, int]) -> bool:
    return "track_name" in found and "artist_name" in found


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name.strip()[:40]) for name in names[:20]]
    return ", ".join(shown) + (", ..." if len(names) > len(shown) else "") or "(none)"

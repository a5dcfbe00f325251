"""Decides which column of someone's table is which of ours, by names and then by values."""

import re
import shlex
from collections.abc import Iterable
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core import ids
from gpurec.core.entry_columns import OPTIONAL_ENTRY_COLUMNS
from gpurec.core.errors import InputError
from gpurec.core.summary import listed
from gpurec.io.readers.column_names import LIST_NAMES, NAMES, TRACK_LIST, simplify, words
from gpurec.io.readers.options import NoPidError, NotPlaylistsError, ReadOptions
from gpurec.io.readers.sheets import Sheet, is_list, is_text

KIND = "type"
"""A library export's column that tells tracks from albums and artists."""
OTHER_KINDS = ("album", "artist", "episode", "podcast", "show", "audiobook")

_TRACK_KINDS = frozenset({"track", "song", "playlist", "favorite", "favourite"})
_OWNER_WORDS = frozenset(
    "list playlist plid user uid session customer member listener profile account basket mixtape "
    "setlist visitor subscriber client".split()
)
_TIME_WORDS = frozenset("time timestamp date at ts added created played ms count rating".split())
_LINK = r"^(spotify:(track|local|episode):|https?://open\.spotify\.com/.*track/)"
_BARE_ID = r"^[0-9A-Za-z]{22}$"


class ColumnMatcher:
    """Claims a sheet's columns for standard ones. `found` has the position of each so far."""

    def __init__(self, sheet: Sheet, options: ReadOptions, lenient: bool = False) -> None:
        self._sheet, self._options, self._header = sheet, options, tuple(sheet.header)
        self._given = _given_positions(self._header, options, lenient or options.reads_rules)
        self._given |= dict.fromkeys(sorted(OPTIONAL_ENTRY_COLUMNS - options.entry_columns))
        self.found = dict(_by_name(self._header, tuple(self._given.items()), options.ranked))

    def has(self, *standards: str) -> bool:
        return any(standard in self.found for standard in standards)

    def text_of(self, standard: str) -> str:
        return simplify(self._header[self.found[standard]]) if standard in self.found else ""

    def claim(self, standard: str, *tiers: str) -> None:
        if standard not in self._given:
            _claim(self._header, self.found, standard, map(str.split, tiers))

    def claim_bare_words(self) -> None:
        """Give `song`, `name`, `title`, `id` and the like the meaning that is left open."""
        if self.text_of("track_uri") == "uri" and "track_uri" not in self._given:
            is_other = self._all_match(self.found["track_uri"], "^spotify:(playlist|album|show):")
            if is_other and not self._options.reads_rules:
                del self.found["track_uri"]
        self._check_track_list()
        by_artist = self.has("artist_name")
        if not self.has(TRACK_LIST) and (by_artist or self.has("track_uri")):
            self.claim("track_name", "song track")
        self.claim("track_uri", *(() if self.has(TRACK_LIST) else ["song track item"]))
        self.claim("name" if self.has("pid", "user") else "pid", "playlist")
        if self.has(TRACK_LIST) and not self.has("track_uri"):
            self.claim("pid", *(() if self.has("user") or self._options.reads_rules else ["id"]))
            self.claim("name", "title")
            return
        self._claim_titles()
        self._claim_spotify_ids()
        if not self.has("track_name"):
            self.claim("track_uri", "isrc")
        is_named = self.text_of("name") not in ("", "name", "title")
        if is_named and not self.has("pid", "user") and not self._options.reads_rules:
            self.found |= {} if "pid" in self._given else {"pid": self.found["name"]}
        for position in self._unused(KIND):
            kinds = {str(k).lower() for k in self._text(position).drop_null().unique().to_pylist()}
            if (
                kinds
                and kinds <= {*_TRACK_KINDS, *OTHER_KINDS}
                and (is_named or kinds & _TRACK_KINDS)
            ):
                self.found[KIND] = position

    def check(self, is_one_playlist: bool) -> None:
        """Refuse a table that lacks what the read needs."""
        options = self._options
        if options.purpose == "pids" and self.has("pid", "user"):
            return
        names_songs = self.has("track_name") and self.has("artist_name")
        names_rule = options.reads_rules and self.has("artist_uri", "artist_name", "track_name")
        if not (self.has("track_uri", TRACK_LIST) or names_songs or names_rule):
            wanted = "pid" if options.purpose == "pids" else "track_uri"
            is_headless = self._sheet.is_text and not self.found
            raise NotPlaylistsError(missing(wanted, self._sheet, options, is_headless))
        if is_one_playlist or options.reads_rules or self.has("pid", "user", TRACK_LIST):
            return
        if "pid" not in self._given:
            if options.needs_pid:
                raise NoPidError
            self._check_no_pid_is_hidden()

    def _check_track_list(self) -> None:
        """Tell a column of lists of tracks from a column of counts or of single tracks."""
        if self.has("track_uri") and self._options.ranked and self.text_of("pos") == "rank":
            return  # a row with a rank has one track, and a sample of each of a job's parts is slow
        if self.has("track_uri") and not self.has(TRACK_LIST):
            if self._holds_lists(self.found["track_uri"]):
                self.found[TRACK_LIST] = self.found.pop("track_uri")
            return
        if not self.has(TRACK_LIST):
            named = self._unused("playlists playlist tracklist sequence song track item")
            for position in named or range(len(self._header) == 1):
                if not self.has(TRACK_LIST) and self._holds_lists(position):
                    self.found[TRACK_LIST] = position
            return
        position = self.found[TRACK_LIST]
        if self.text_of("track_uri") == "uri" and self._holds_lists(position):
            del self.found["track_uri"]  # it is the playlist's
        if self.has("track_uri") or self._holds_lists(position):
            return
        if self.has("artist_name"):
            del self.found[TRACK_LIST]
            if not self._all_match(position, r"^\d+(\.0+)?$"):
                self.claim("track_name", simplify(self._header[position]))
        elif self._options.reads_rules and not self._any_match(position, r"[\s,;|]"):
            self.found["track_uri"] = self.found.pop(TRACK_LIST)
        elif self._all_match(position, r"^\d+(\.0+)?$"):
            name = self._header[position]
            raise NotPlaylistsError(
                f"the column {name!r} has one number in each row, as counts do; if those are "
                f"tracks' ids, say so with --column {_shell_word(f'track_uri={name}')}"
            )

    def _claim_spotify_ids(self) -> None:
        """Links to tracks are ids under any name. A bare `id` may be a playlist's or an album's."""
        for position in (
            [] if self.has("track_uri") or "track_uri" in self._given else self._unused()
        ):
            name = simplify(self._header[position])
            is_bare = (
                name == "id" and self.has("artist_name") and self._all_match(position, _BARE_ID)
            )
            is_link = re.search("id|ur[il]|link|spotify", name) and self._all_match(position, _LINK)
            if is_bare or is_link:
                self.found["track_uri"] = position
                return

    def _claim_titles(self) -> None:
        """A bare `name` or `title` is the track's if it varies with the track."""
        if self.text_of("name") == "name" and "name" not in self._given:
            del self.found["name"]
        for position in [*self._unused("title"), *self._unused("name")]:
            is_open = not self.has("track_name") and "track_name" not in self._given
            if is_open and self._is_of_tracks(position):
                self.found["track_name"] = position
        self.claim("name", "name", "title")

    def _is_of_tracks(self, position: int) -> bool:
        owner = self.found.get("pid", self.found.get("user", self.found.get("name")))
        if not self.has("track_uri"):
            return self.has("artist_name")
        track = self.found["track_uri"]
        if is_list(self._sample(track).type):
            return False
        owners = [] if owner is None else [owner]
        playlists = self._distinct(*owners) if owners else 1
        more_tracks = self._distinct(*owners, track) - playlists
        more_names = self._distinct(*owners, position) - playlists
        repeats = len(self._sample(track)) - self._distinct(track)
        renamed = self._distinct(track, position) - self._distinct(track)
        if more_tracks:
            return more_names > 0.6 * more_tracks and renamed <= 0.2 * max(repeats, 1)
        if self.has("pid", "name"):  # nothing varies, so the other columns have to tell
            return self.has("artist_name") and simplify(self._header[position]) == "title"
        return self.has("artist_name") or (repeats > 0 and not renamed)

    def _check_no_pid_is_hidden(self) -> None:
        """Refuse to read a table as one playlist if a column of it may tell playlists apart."""
        track = [self.found[n] for n in ("track_uri", "track_name", "artist_name") if self.has(n)]
        for position in self._unused():
            name = words(self._header[position])
            if name & _TIME_WORDS or self._sample(position).null_count == len(
                self._sample(position)
            ):
                continue
            rows, groups = len(self._sample(position)), self._distinct(position)
            splits_repeats = self._distinct(position, *track) - self._distinct(*track) > 0.05 * rows
            has_groups = 1 < groups < rows and (splits_repeats or len(track) == 1 or name == {"id"})
            if (name & _OWNER_WORDS and (groups > 1 or len(track) == 1)) or has_groups:
                title = self._header[position]
                raise NotPlaylistsError(
                    f"no pid column among {_quoted(self._header)}; if {title[:40]!r} "
                    f"tells playlists apart, say --column "
                    f"{_shell_word(f'pid={title or position + 1}')}, and if all is "
                    "one playlist, --column pid="
                )

    def _unused(self, names: str = "") -> list[int]:
        taken = set(self.found.values())
        return [
            position
            for position, name in enumerate(self._header)
            if position not in taken and (not names or simplify(name) in names.split())
        ]

    def _sample(self, position: int) -> pa.Array:
        try:
            return self._sheet.sample(position)
        except InputError:  # a column that cannot be read is none that is wanted
            return pa.nulls(0)

    def _text(self, position: int) -> pa.Array:
        sample = self._sample(position)
        try:
            return ids.as_text(sample)
        except pa.ArrowException:
            return pa.nulls(len(sample), pa.string())

    def _distinct(self, *positions: int) -> int:
        texts = [
            pc.utf8_trim_whitespace(self._text(position).fill_null("")) for position in positions
        ]
        if len(set(map(len, texts))) > 1:  # one cannot be read, which its decoder will say
            return 0
        return int(pc.count_distinct(pc.binary_join_element_wise(*texts, "\0")).as_py())

    def _all_match(self, position: int, pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(self._text(position), pattern)).as_py())

    def _any_match(self, position: int, pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(self._text(position), pattern)).as_py())

    def _holds_lists(self, position: int) -> bool:
        kind = self._sample(position).type
        return is_list(kind) or (is_text(kind) and self._all_match(position, r"(?s)^\[.*\]$"))


def missing(standard: str, sheet: Sheet, options: ReadOptions, is_headless: bool = False) -> str:
    """Say that a column is missing, and how to name it."""
    problem = f"no {standard} column among {_quoted(sheet.header)}"
    if options.reads_rules:
        return f"{problem}; call one column track_uri, artist_uri or artist_name"
    by_position = "; with no header, give numbers, as in --column pid=1 --column track_uri=2"
    by_names = ", or songs with --column artist_name=NAME --column track_name=NAME"
    by_names *= standard == "track_uri" and options.purpose == "playlists"
    remedy = f"name it with --column {standard}=NAME{by_names}{by_position * is_headless}"
    return f"{problem}; {remedy}"


@lru_cache(256)
def _by_name(
    header: tuple[str, ...], given: tuple[tuple[str, int | None], ...], ranked: bool
) -> dict[str, int]:
    found = {standard: position for standard, position in given if position is not None}
    of_lists = {"pos": "rank", "score": "score", "source": "source"} if ranked else {}
    extra = {standard: [frozenset({name})] for standard, name in of_lists.items()}
    for standard, tiers in [*extra.items(), *NAMES.items()]:
        if standard not in dict(given):
            _claim(header, found, standard, tiers)
    return found


def _claim(
    header: tuple[str, ...], found: dict[str, int], standard: str, tiers: Iterable[Iterable[str]]
) -> None:
    for tier in tiers:
        taken = set(found.values())
        positions = [at for at, n in enumerate(header) if simplify(n) in tier and at not in taken]
        if standard in found or not positions:
            continue
        if len(positions) > 1:
            names = [header[at] for at in positions]
            example = f"{standard}={names[0] if len(set(names)) > 1 else positions[0] + 1}"
            raise InputError(
                f"{standard} could be any of {_quoted(names)}; choose one, "
                f"as with --column {_shell_word(example)}"
            )
        found[standard] = positions[0]


def _given_positions(
    header: tuple[str, ...], options: ReadOptions, lenient: bool
) -> dict[str, int | None]:
    """Find the columns that `--column` names. If `lenient`, the table need not have them."""
    given: dict[str, int | None] = {}
    for standard, theirs in options.columns.items():
        name = "" if theirs is None else str(theirs)
        alike = [at for at, own in enumerate(header) if simplify(own) == simplify(name)]
        if not name:
            given |= {} if options.reads_rules else {standard: None}
        elif name in header or alike:
            given[standard] = header.index(name) if name in header else alike[0]
        elif lenient:
            continue
        elif name.isdecimal() and 1 <= int(name) <= len(header):
            given[standard] = int(name) - 1
        elif simplify(standard) not in map(simplify, header) and not _may_nest(header, standard):
            raise NotPlaylistsError(f"no column {name!r} among {_quoted(header)}")
    return given


def _may_nest(header: tuple[str, ...], standard: str) -> bool:
    """Tell whether the column may be a field of the tracks in a list."""
    return standard not in ("pid", "user") and any(simplify(n) in LIST_NAMES for n in header)


def _quoted(names: Iterable[str]) -> str:
    return listed(repr(name.strip()[:40]) for name in names) or "(none)"


def _shell_word(text: str) -> str:
    return shlex.quote(" ".join(text.split())[:80])

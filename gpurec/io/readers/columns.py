"""Maps a table's columns to the standard ones that a read wants."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gpurec.core import dictionaries
from gpurec.core.entry_columns import ENTRY_COLUMNS, OPTIONAL_ENTRY_COLUMNS
from gpurec.core.errors import InputError
from gpurec.core.playlists import COLUMNS, TAGS, TRACK_COLUMNS
from gpurec.io import attributes
from gpurec.io.readers import exportify
from gpurec.io.readers.column_matching import KIND, ColumnMatcher, missing
from gpurec.io.readers.column_names import TRACK_LIST, simplify
from gpurec.io.readers.options import NotPlaylistsError, ReadOptions
from gpurec.io.readers.sheets import Sheet

ENTRY, MAYBE_ENTRY = "\x1eentry", "\x1emaybe_entry"
"""The columns of a plain list. The second holds lines that could be a header or a title."""
OF_PIDS = frozenset({"pid", "user", ENTRY})

_KEYS = frozenset({"pid", "user", "track_uri", TRACK_LIST, "pos", KIND})
_RESERVED = {"", *COLUMNS} - OPTIONAL_ENTRY_COLUMNS


@dataclass(frozen=True)
class ColumnMap:
    header: tuple[str, ...]
    found: tuple[tuple[str, int], ...]
    """Each standard column that the table has, with its place in the header."""
    is_export: bool = False
    """Exportify wrote the table, so it holds one playlist of Spotify's tracks."""

    @property
    def positions(self) -> dict[str, int]:
        return dict(self.found)

    @property
    def names(self) -> dict[str, str]:
        return {standard: self.header[position] for standard, position in self.found}

    @property
    def has_pids(self) -> bool:
        return bool(self.positions.keys() & {"pid", "user", TRACK_LIST})

    @property
    def names_playlists(self) -> bool:
        """The table tells its playlists apart by their ids or names."""
        found = self.positions.keys()
        return bool(found & {"pid", "user"}) or {TRACK_LIST, "name"} <= found

    @property
    def has_several_artists(self) -> bool:
        name = simplify(self.names.get("artist_name", ""))
        return self.is_export or name.endswith(("artists", "names"))


def summarised(
    mappings: Iterable[ColumnMap], kept: Iterable[str] = ()
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the names that were taken for each standard column, and the names that never were."""
    taken: dict[str, dict[str, None]] = {}
    seen: dict[str, None] = {}
    for mapping in mappings:
        seen |= dict.fromkeys(mapping.header)
        for standard, name in mapping.names.items():
            if not standard.startswith(attributes.PREFIX):
                taken.setdefault(standard, {})[name] = None
    taken |= {name: {name: None} for name in kept}
    used = {"", ENTRY, MAYBE_ENTRY}.union(*taken.values())
    shown = {
        ours: list(theirs) for ours, theirs in taken.items() if ours not in (ENTRY, MAYBE_ENTRY)
    }
    return shown, [name for name in seen if name not in used]


def check_is_no_output(sheet: Sheet) -> None:
    """A folder's recommendations are not among its playlists."""
    if _is_output(sheet):
        raise NotPlaylistsError("recommendations")


def _is_output(sheet: Sheet) -> bool:
    return {"rank", "score", "source"} <= set(map(simplify, sheet.header))


def resolve(sheet: Sheet, options: ReadOptions) -> ColumnMap:
    """Map a sheet's columns for the purpose of the read, or say which one is missing."""
    mapping = _of_catalog(sheet, options) if options.purpose == "tracks" else _map(sheet, options)
    taken, wanted = {*mapping.positions.values()}, {*mapping.header} - _RESERVED
    if not options.keeps_attributes:
        wanted &= {TAGS} if options.purpose == "playlists" and options.only is None else set()
    others = {
        attributes.PREFIX + name: position
        for position, name in enumerate(mapping.header)
        if position not in taken and name in wanted and _is_attribute(sheet, position)
    }
    return replace(mapping, found=(*mapping.found, *others.items()))


def _is_attribute(sheet: Sheet, position: int) -> bool:
    try:
        return dictionaries.can_encode(sheet.sample(position).type)
    except InputError:
        return False


def _of_catalog(sheet: Sheet, options: ReadOptions) -> ColumnMap:
    found = of_tracks(sheet, options).found
    if "track_uri" not in dict(found):
        raise InputError(missing("track_uri", sheet, options))
    return ColumnMap(tuple(sheet.header), tuple(own for own in found if own[0] != "pos"))


def _map(sheet: Sheet, options: ReadOptions) -> ColumnMap:
    header = tuple(sheet.header)
    if ENTRY in header or MAYBE_ENTRY in header:
        return _as_it_stands(header)
    matcher = ColumnMatcher(sheet, options)
    if options.purpose != "playlists" and len(header) == 1 and not matcher.found:
        return ColumnMap(header, ((ENTRY, 0),))
    export = None if matcher.has("pid", "user") else exportify.recognise(sheet)
    if export is not None:
        matcher.found |= {n: at for n, at in export.items() if n not in options.columns}
    else:
        matcher.claim_bare_words()
    matcher.check(is_one_playlist=export is not None or sheet.title is not None)
    found = matcher.found
    for general, exact in (("user", "pid"), (TRACK_LIST, "track_uri")):
        if exact in found:
            found.pop(general, None)
    if options.only is not None and "track_uri" in found and "pid" in found:
        found = {name: at for name, at in found.items() if name in _KEYS | options.only}
    if options.reads_rules and _is_output(sheet) and "track_uri" in found:
        found = {name: at for name, at in found.items() if name in _KEYS}  # the ids say it all
    if options.purpose == "pids" and "pid" in found:
        found = {"pid": found["pid"]}
    return ColumnMap(header, tuple(found.items()), export is not None)


def _as_it_stands(header: tuple[str, ...]) -> ColumnMap:
    """Map a plain list. Its reader has named the columns."""
    return ColumnMap(header, tuple((name, position) for position, name in enumerate(header)))


def of_tracks(sheet: Sheet, options: ReadOptions) -> ColumnMap:
    """Map the fields of the tracks in a list, where `id` and `name` can only be the track's."""
    matcher = ColumnMatcher(sheet, options, lenient=True)
    matcher.found.pop("name", None)
    matcher.claim("track_uri", "id")
    matcher.claim("track_name", "name title", "song track")
    if not matcher.has("track_uri", "artist_name") and matcher.text_of("track_name") == "track":
        matcher.found["track_uri"] = matcher.found.pop("track_name")
    wanted = ("track_uri", "score", *ENTRY_COLUMNS, *TRACK_COLUMNS)
    found = tuple((name, position) for name, position in matcher.found.items() if name in wanted)
    return ColumnMap(tuple(sheet.header), found)


def positions_only(columns: Mapping[str, str | int | None]) -> bool:
    """Tell whether `--column` gives nothing but places, as for a table without a header."""
    given = [str(theirs) for theirs in columns.values() if theirs not in (None, "")]
    return bool(given) and all(position.isdecimal() and int(position) > 0 for position in given)

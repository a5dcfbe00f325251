"""Some ids have several spellings, which match each other and come back as they came in.

A Spotify id may be a URI, a link or its 22 characters. A whole number may end in `.0`, which is
how pandas writes the ids of a column that has a gap. The path of a music file may have either
slash, either Unicode form, and a URL's escapes.
"""

import posixpath
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.core import ids
from gpurec.core.arrays import Array

_BARE_LENGTH = 22
_BARE_OR_LINK = (
    r"^(?:https?://open\.spotify\.com/(?:intl-[\w-]+/)?{kind}/)?([0-9A-Za-z]{{22}})(?:\?.*)?$"
)
_WHOLE_FLOAT = r"^(0|-?[1-9]\d*)\.0+$"
_MUSIC_FILE = r"(?i)\.(mp[234c]|m4[abp]|flac|og[ga]|opus|wav|wma|aac|aiff?|ape|wv|dsf|webm|mk[av])$"


def usual_path(path: str) -> str:
    """Return the one spelling of a file's path by which it is compared."""
    if re.match(r"(?!file:)[a-z]{2,}://", path, re.I):
        return path
    is_url = path[:5].lower() == "file:"
    path = re.sub(r"^file:(//(localhost)?)?(/(?=[a-z]:))?", "", path, flags=re.I)
    if is_url or " " not in path:
        with suppress(UnicodeError):
            path = unquote(path, errors="strict")
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def _usual_paths(values: pa.Array) -> pa.Array:
    if not ids.may_hold(values, "."):
        return values
    are_paths = pc.match_substring_regex(values, _MUSIC_FILE).fill_null(False)
    paths = pa.array(map(usual_path, values.filter(are_paths).to_pylist()), pa.string())
    return pc.replace_with_mask(values, are_paths, paths) if len(paths) else values


def spotify_uris(values: pa.Array, kind: str = "track") -> pa.Array:
    """Turn links and bare 22-character ids into URIs, and leave all other ids as they are."""
    is_bare = pc.equal(pc.binary_length(values), _BARE_LENGTH)
    if not (is_bare.true_count or pc.starts_with(values, "http").true_count):
        return values
    pattern = _BARE_OR_LINK.format(kind=kind)
    return pc.replace_substring_regex(values, pattern, rf"spotify:{kind}:\1")


def without_zero_fractions(values: pa.Array) -> pa.Array:
    """Turn `101.0` into `101`."""
    if not ids.may_hold(values, "."):
        return values
    return pc.replace_substring_regex(values, _WHOLE_FLOAT, r"\1")


def unified(values: pa.Array, kind: str = "track") -> pa.Array:
    """Return text ids that are equal wherever they name the same thing.

    Spotify ids that all have one length share a spelling, and are returned as they are.
    """
    values = _usual_paths(values)
    shortest, longest = ids.length_range(values)
    if shortest == longest and not pc.starts_with(values, "http").true_count:
        return values
    return spotify_uris(values, kind)


def look_up(
    wanted: pa.Array,
    vocabulary: pa.Array,
    kind: str = "track",
    exact: Callable[[pa.Array], Array] | None = None,
) -> Array:
    """Return each id's place in the vocabulary under any spelling, or `ids.UNKNOWN`.

    `exact` replaces `ids.look_up` where the caller has a faster way to search the vocabulary.
    """
    exact = exact or (lambda values: ids.look_up(values, vocabulary))
    indices = exact(wanted)
    missed = np.flatnonzero(indices == ids.UNKNOWN)
    if not len(missed) or not len(vocabulary):
        return indices
    given = wanted.take(missed).cast(pa.string())
    usual = without_zero_fractions(spotify_uris(given, kind))
    indices = indices.copy()
    vocabulary_lengths = cache(lambda: ids.length_range(vocabulary))
    for other in _other_spellings(usual, kind):
        is_new = pc.not_equal(other, given).fill_null(False).to_numpy(zero_copy_only=False)
        if is_new.any() and pa.types.is_string(vocabulary.type):  # a search reads all of it
            shortest, longest = vocabulary_lengths()
            lengths = pc.binary_length(other).fill_null(0).to_numpy()
            is_new = is_new & (lengths >= shortest) & (lengths <= longest)
        tried = np.flatnonzero(is_new & (indices[missed] == ids.UNKNOWN))
        if len(tried):
            indices[missed[tried]] = exact(other.take(tried))
    if pa.types.is_string(vocabulary.type) and pc.starts_with(usual, "spotify:").true_count:
        links = np.flatnonzero(pc.starts_with(vocabulary, "http").fill_null(False))
        found = pc.index_in(usual, spotify_uris(vocabulary.take(links), kind))
        by_link = np.append(links, ids.UNKNOWN)[found.fill_null(ids.UNKNOWN).to_numpy()]
        indices[missed] = np.where(indices[missed] == ids.UNKNOWN, by_link, indices[missed])
    if pa.types.is_string(vocabulary.type) and (paths := _usual_paths(given)) is not given:
        by_path = pc.index_in(paths, _usual_paths(vocabulary), skip_nulls=True)
        by_path = by_path.fill_null(ids.UNKNOWN).to_numpy()
        indices[missed] = np.where(indices[missed] == ids.UNKNOWN, by_path, indices[missed])
    return indices


def _other_spellings(usual: pa.Array, kind: str) -> list[pa.Array]:
    bare = pc.replace_substring_regex(usual, rf"^spotify:{kind}:([0-9A-Za-z]{{22}})$", r"\1")
    return [usual, bare, pc.replace_substring_regex(usual, r"^(-?\d+)$", r"\1.0")]

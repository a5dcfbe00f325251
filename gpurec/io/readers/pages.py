"""Joins the pages in which Spotify's Web API hands out a long playlist."""

import re
from collections import Counter
from typing import Any

from gpurec.io.readers.options import Tally

_PLAYLIST = re.compile(r"/playlists/(\w+)/(?:tracks|items)")


def joinable(document: Any, tally: Tally) -> Any:
    """Return a document in which each page has its playlist's id, and each item its position."""
    if isinstance(document, list):
        return [_with_positions(record, tally) for record in document]
    return _with_positions(document, tally)


def missing_rows(tally: Tally) -> Counter[str]:
    """Count the rows that playlists have beyond the pages that were read."""
    missing = Counter(tally.paged_lengths)
    for (playlist, _), size in tally.page_sizes.items():
        missing[playlist] -= size
    return Counter({"on a page that was not given": (+missing).total()})


def _with_positions(record: Any, tally: Tally) -> Any:
    if not isinstance(record, dict):
        return record
    key = next((key for key in ("tracks", "items") if isinstance(record.get(key), dict)), None)
    page = record[key] if key else record
    items, offset, total = page.get("items"), page.get("offset", 0), page.get("total")
    if not (isinstance(items, list) and isinstance(offset, int) and isinstance(total, int)):
        return record
    playlist = _PLAYLIST.search(str(page.get("href")))
    if not (playlist and 0 <= offset < total < 2**30 and len(items) < total):
        return record
    tally.paged_lengths[playlist[1]], tally.page_sizes[playlist[1], offset] = total, len(items)
    items = [
        item | {"pos": position} if isinstance(item, dict) else item
        for position, item in enumerate(items, offset)
    ]
    own = {name: value for name, value in record.items() if key and name != key}
    return own | {"id": playlist[1], "tracks": {"items": items}}

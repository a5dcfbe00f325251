"""The playlists inside a model's folder."""

from pathlib import Path

import numpy as np

from gpurec.data import folder
from gpurec.data.folder import Contents, Generation, Store
from gpurec.data.playlists import Playlists


def contents(corpus: Playlists) -> Contents:
    positions = {} if corpus.positions is None else {"positions": corpus.positions}
    tables = {"playlists": corpus.details, "tracks": corpus.tracks}
    return tables | folder.of_rows("entries", corpus.entries) | positions


def corpus(store: Store) -> Playlists:
    details, tracks = store.table("playlists"), store.table("tracks")
    entries = store.rows("entries", len(details), len(tracks))
    positions = None
    if "positions" in store:
        positions = store.array("positions", np.int32, len(entries.items))
    return Playlists(details, tracks, entries, positions)


def read_corpus(path: Path) -> Playlists:
    return corpus(Generation(path))

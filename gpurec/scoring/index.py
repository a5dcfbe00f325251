"""Builds the index of a corpus, and keeps it in a model."""

import numpy as np

from gpurec import limits
from gpurec.data import folder
from gpurec.data.folder import Contents, Store
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError
from gpurec.kernels.structures import Index

UNWEIGHTED = np.empty(0, np.int64)


def build(
    entries: Rows, tracks: int, playlist_weights: Array = UNWEIGHTED, threads: int | None = None
) -> tuple[Index, Array]:
    """The index, and the tracks of `entries` in its order: falling popularity, then number."""
    playlists_of = entries.transposed(tracks, threads)
    popularity = popularity_of(playlists_of, playlist_weights)
    if popularity.max(initial=0) > limits.TRACK_WEIGHT:
        raise InputError(f"a track's followers add up to over the limit of {limits.TRACK_WEIGHT:,}")
    order = np.argsort(-popularity, kind="stable")
    playlists_of = playlists_of.reordered(order)
    tracks_of = playlists_of.transposed(entries.height, threads)
    return _index(tracks_of, playlists_of, playlist_weights, popularity[order]), order


def popularity_of(playlists_of: Rows, playlist_weights: Array) -> Array:
    if not len(playlist_weights):
        return playlists_of.lengths()
    return playlists_of.reduce(np.add, playlist_weights[playlists_of.items])


def contents(index: Index) -> Contents:
    return {
        **folder.of_rows("tracks_of", index.tracks_of),
        **folder.of_rows("playlists_of", index.playlists_of),
        "playlist_weights": index.playlist_weights,
        "popularity": index.popularity,
    }


def load(store: Store, playlists: int, tracks: int, weighted: bool) -> Index:
    tracks_of = store.rows("tracks_of", playlists, tracks)
    playlists_of = store.rows("playlists_of", tracks, playlists)
    weights = store.array("playlist_weights", np.int64, playlists if weighted else 0)
    popularity = store.array("popularity", np.int64, tracks)
    if len(tracks_of.items) != len(playlists_of.items):
        raise store.damaged("playlists_of.items.npy", "it does not mirror tracks_of")
    if popularity[-1] < 1 or (popularity[1:] > popularity[:-1]).any():
        raise store.damaged("popularity.npy", "the counts do not fall")
    return _index(tracks_of, playlists_of, weights, popularity)


def _index(tracks_of: Rows, playlists_of: Rows, weights: Array, popularity: Array) -> Index:
    return Index(tracks_of, playlists_of, weights, popularity, 1 / np.sqrt(popularity))

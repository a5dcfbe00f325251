"""Turns a method's order into a final list, on the host whatever the device."""

from typing import NamedTuple

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.kernels.cpu.jit import inlined, kernel, places_in
from gpurec.kernels.structures import Int

FILLER = -1


class Limits(NamedTuple):
    """What a list may hold only so much of. An empty array switches its rule off."""

    artists_of: Rows
    per_artist: int
    song_of: Array


class Tallies(NamedTuple):
    """What the current list holds; all zeros between lists."""

    tracks: Array
    artists: Array
    songs: Array


@kernel
def assemble(
    order: Array,
    filler: Array,
    excluded: Rows,
    songs: Rows,
    limits: Limits,
    tallies: Tallies,
    tracks: Array,
    origins: Array,
    lengths: Array,
) -> None:
    """Walk each row of `order`, and then `filler`, taking what the list still admits.

    `origins` gets the column of `order` that each track came from, or `FILLER`.
    """
    k, depth = tracks.shape[1], order.shape[1]
    for query in range(len(order)):
        _bar(excluded, songs, query, limits, tallies, True)
        length = 0
        for place in range(depth + len(filler)):
            if length == k:
                break
            track = order[query, place] if place < depth else filler[place - depth]
            if track >= 0 and _admits(track, limits, tallies):
                _tally(track, limits, tallies, 1)
                tracks[query, length] = track
                origins[query, length] = place if place < depth else FILLER
                length += 1
        lengths[query] = length
        for place in range(length):
            _tally(tracks[query, place], limits, tallies, -1)
        _bar(excluded, songs, query, limits, tallies, False)


@inlined
def _bar(
    excluded: Rows, songs: Rows, query: Int, limits: Limits, tallies: Tallies, barred: bool
) -> None:
    for place in places_in(excluded, query):
        tallies.tracks[excluded.items[place]] = barred
    for place in places_in(songs, query):
        tallies.songs[songs.items[place]] = barred


@inlined
def _admits(track: Int, limits: Limits, tallies: Tallies) -> bool:
    if tallies.tracks[np.uint32(track)]:
        return False
    if len(limits.song_of) and tallies.songs[limits.song_of[track]]:
        return False
    if len(limits.artists_of.items):
        for place in places_in(limits.artists_of, track):
            if tallies.artists[limits.artists_of.items[place]] >= limits.per_artist:
                return False
    return True


@inlined
def _tally(track: Int, limits: Limits, tallies: Tallies, change: Int) -> None:
    tallies.tracks[np.uint32(track)] = change > 0
    if len(limits.song_of):
        tallies.songs[limits.song_of[track]] = change > 0
    if len(limits.artists_of.items):
        for place in places_in(limits.artists_of, track):
            tallies.artists[limits.artists_of.items[place]] += change

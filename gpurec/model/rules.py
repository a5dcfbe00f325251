"""Allow and deny lists and the limits on a list, put into a model's numbers."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data import ids, songs
from gpurec.data.readers import reading
from gpurec.data.readers.lists import read_lists
from gpurec.data.remote import Place
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError, warn
from gpurec.kernels.cpu.lists import Limits
from gpurec.model.credits import Credits
from gpurec.model.fitted import Fitted
from gpurec.model.request import Request
from gpurec.scoring.lists import NO_LIMITS
from gpurec.scoring.method import Batch


class Constraints(NamedTuple):
    """The rules that hold for every query."""

    eligible: Array | None
    limits: Limits


class Match(NamedTuple):
    """What one rule file was found to say."""

    rule: str
    source: str
    entries: int
    matched: int
    tracks: int

    def __str__(self) -> str:
        matched = f"{self.matched:,} of {self.entries:,} entries match"
        return f"{self.rule} {self.source}: {matched}, {self.tracks:,} tracks in all"


class Rules:
    def __init__(self, model: Fitted, request: Request) -> None:
        self._model = model
        self.matches: list[Match] = []
        self.files: list[Place] = []
        self.denials: list[tuple[pa.Array, Rows]] = []
        """For rows that name a playlist: their pids, and the tracks that each denies."""
        eligible = None
        if request.allow is not None:
            eligible = self._listed("allow", request.allow)
            if not eligible.any():
                raise InputError("the allow list is empty, or holds nothing that the model has")
        if request.deny is not None:
            denied = self._listed("deny", request.deny)
            eligible = ~denied if eligible is None else eligible & ~denied
        self.constraints = Constraints(eligible, self._limits(request))

    def restrict(self, batch: Batch, pids: pa.Array) -> Batch:
        """With each query's own denials among what it excludes."""
        owners, tracks = [batch.excluded.owners()], [batch.excluded.items]
        for named, denied in self.denials:
            queries = ids.look_up(named, pids)
            own = denied.take(np.flatnonzero(queries != ids.UNKNOWN))
            owners.append(queries[queries != ids.UNKNOWN][own.owners()])
            tracks.append(own.items)
        if len(owners) == 1:
            return batch
        excluded = Rows.of_pairs(np.concatenate(owners), np.concatenate(tracks), len(pids))
        return replace(batch, excluded=excluded)

    def check_pids(self, pids: pa.Array) -> None:
        for named, _ in self.denials:
            strangers = named.filter(ids.look_up(named, pids) == ids.UNKNOWN)
            if len(strangers):
                warn(
                    f"{len(strangers):,} denials name a pid that no query has, such as "
                    f"{strangers[0]}"
                )

    @cached_property
    def _credits(self) -> Credits:
        return Credits(self._model)

    def _limits(self, request: Request) -> Limits:
        limits, model = NO_LIMITS, self._model
        if request.max_per_artist is not None:
            per_artist = min(request.max_per_artist, model.catalog.size)
            limits = limits._replace(artists_of=self._credits.artists_of, per_artist=per_artist)
        if request.distinct_songs:
            if "songs.of_track" not in model.store:
                raise InputError(
                    "--distinct-songs needs a model whose tracks have names and artists"
                )
            size = model.catalog.size
            limits = limits._replace(song_of=model.store.numbers("songs.of_track", size, size))
        return limits

    def _listed(self, rule: str, data: Any) -> Array:
        """Marks the tracks that these lists name for every playlist."""
        listed = np.zeros(self._model.catalog.size, bool)
        self.files += reading.places(data)
        for source, table in read_lists(data):
            with reading.blaming(source):
                tracks = self._tracks(table)
                is_own = table["pid"].is_valid().to_numpy()
                if is_own.any() and rule == "allow":
                    raise InputError(
                        "an allow list holds for all playlists, so it has no pid column"
                    )
            listed[tracks.items[~is_own[tracks.owners()]]] = True
            if is_own.any():
                pids = ids.whole(table["pid"]).drop_null()
                self.denials.append((pids, tracks.take(np.flatnonzero(is_own))))
            matched, distinct = np.count_nonzero(tracks.lengths()), len(pc.unique(tracks.items))
            self.matches.append(Match(rule, source, len(table), int(matched), distinct))
            if len(table) and not matched and rule == "deny":
                warn(f"{source}: nothing in this deny list is known to the model")
        return listed

    def _tracks(self, table: pa.Table) -> Rows:
        """The tracks that each row stands for: its own track, or else all its artist's."""
        plain, given = ids.whole(table["id"]), ids.whole(table["track_uri"])
        track_ids = pc.coalesce(given, ids.spotify_uris(plain)).fill_null("")
        at = table.schema.get_field_index("track_uri")
        numbers = self._model.catalog.numbers_of(table.set_column(at, "track_uri", track_ids))
        owners = np.flatnonzero(numbers != ids.UNKNOWN)
        found = [(owners, numbers[owners]), *self._releases(track_ids, numbers)]

        unmatched = pc.if_else(numbers == ids.UNKNOWN, plain, None)
        uris = pc.if_else(given.is_valid(), None, ids.whole(table["artist_uri"]))
        names = pc.if_else(given.is_valid(), None, ids.whole(table["artist_name"]))
        surely = pc.match_substring_regex(
            unmatched.drop_null(), r"^spotify:artist:|spotify\.com/.*artist/"
        )
        if (
            pc.coalesce(uris, names).null_count < len(table)
            or surely.true_count
            or self._may_be_artists(unmatched)
        ):
            artists = self._credits.find(
                pc.coalesce(uris, unmatched), pc.coalesce(names, unmatched)
            )
            theirs = self._credits.tracks_of.take(artists.items)
            found.append((artists.owners()[theirs.owners()], theirs.items))
        owners, tracks = map(np.concatenate, zip(*found, strict=True))
        return Rows.of_pairs(owners, tracks, len(table))

    def _releases(self, track_ids: pa.Array, numbers: Array) -> list[tuple[Array, Array]]:
        """A song that is given by name alone stands for each of its releases."""
        by_name = songs.are_made_up(track_ids)
        owners, size = np.flatnonzero(by_name & (numbers >= 0)), self._model.catalog.size
        if not len(owners) or "songs.of_track" not in self._model.store:
            return []
        song_of = self._model.store.numbers("songs.of_track", size, size)
        tracks = Rows(np.arange(size + 1), song_of).transposed(size).take(song_of[numbers[owners]])
        return [(owners[tracks.owners()], tracks.items)]

    def _may_be_artists(self, unmatched: pa.Array) -> bool:
        """Where tracks and artists both have plain numbers, a bare number is a track's."""
        strangers = unmatched.filter(pc.invert(pc.starts_with(unmatched, "spotify:track:")))
        if not len(strangers) or self._model.signals.artists is None:
            return False
        return any(
            ids.as_integers(column) is None for column in (strangers, self._model.catalog.ids)
        )

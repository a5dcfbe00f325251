"""Every artist that each track credits, for rules about artists."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data import ids, songs
from gpurec.data.rows import Array, Rows
from gpurec.errors import InputError
from gpurec.model import groups
from gpurec.model.fitted import Fitted


class Credits:
    def __init__(self, model: Fitted) -> None:
        if model.signals.artists is None:
            raise InputError("a rule is about artists, but the model's playlists named none")
        first, own = model.catalog.groups("artist"), model.signals.artists.of_track
        tracks, guests = _guests(model.catalog.table("other_artist_uris", "other_artist_names"))
        by_name = pc.starts_with(first["key"], groups.BY_NAME)
        named = {
            "artist_uri": pc.if_else(by_name, None, first["key"]),
            "artist_name": first["name"],
        }
        self._named = pa.concat_tables([pa.table(named), guests])
        self._artists = np.arange(len(first), dtype=np.int32)
        self.artists_of = Rows(np.arange(len(own) + 1), own).where(own >= 0)
        self.tracks_of = model.signals.artists.tracks_of
        if len(guests):
            distinct, self._artists = ids.number(groups.keys_of(self._named, "artist"))
            owners = np.concatenate([self.artists_of.owners(), tracks])
            rows = np.concatenate([self.artists_of.items, len(first) + np.arange(len(guests))])
            credited = self._artists[rows] >= 0
            self.artists_of = Rows.of_pairs(
                owners[credited], self._artists[rows][credited], len(own)
            )
            self.tracks_of = self.artists_of.transposed(len(distinct))

    @property
    def uris(self) -> pa.Array:
        return ids.whole(self._named["artist_uri"])

    def find(self, uris: pa.Array, names: pa.Array) -> Rows:
        """For each row, the artists that have its id or else its name; a name may fit several."""
        by_id = pc.index_in(ids.spotify_uris(uris, "artist"), self.uris, skip_nulls=True)
        owners = pc.indices_nonzero(by_id.is_valid()).to_numpy().astype(np.int64)
        found = by_id.drop_null().to_numpy()
        names = pc.if_else(by_id.is_valid(), None, names)
        if names.null_count < len(names):
            wanted = pa.table({"name": songs.folded_texts(names), "row": np.arange(len(names))})
            known = songs.folded(self._named, "artist_name")
            pairs = wanted.filter(pc.not_equal(wanted["name"], "")).join(
                pa.table({"name": known, "place": np.arange(len(known))}), "name", join_type="inner"
            )
            owners, found = np.append(owners, pairs["row"]), np.append(found, pairs["place"])
        return Rows.of_pairs(owners, self._artists[found], len(uris))


def _guests(others: pa.Table) -> tuple[Array, pa.Table]:
    """The credits after each track's first: their tracks, and their ids and names."""
    kind = pa.list_(pa.string())
    lists = [
        ids.whole(others[name]) if name in others.column_names else pa.nulls(len(others), kind)
        for name in ("other_artist_uris", "other_artist_names")
    ]
    lengths = [pc.list_value_length(column).fill_null(0).to_numpy() for column in lists]
    credits = Rows.of_lengths(np.maximum(*lengths))
    owners, ordinals = credits.owners(), credits.ordinals()
    cells = [
        column.flatten().take(
            pa.array((np.cumsum(own) - own)[owners] + ordinals, mask=ordinals >= own[owners])
        )
        for column, own in zip(lists, lengths, strict=True)
    ]
    return owners, pa.table(cells, ["artist_uri", "artist_name"])

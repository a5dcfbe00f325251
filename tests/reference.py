"""The methods' formulas as they are defined, in float64 SciPy. Nothing here comes from gpurec."""

import numpy as np
from scipy import sparse


class Reference:
    def __init__(self, playlists):
        """`playlists` is a list of lists of ids."""
        self.tracks = sorted({track for tracks in playlists for track in tracks})
        self.number = {track: place for place, track in enumerate(self.tracks)}
        pairs = {(p, self.number[t]) for p, tracks in enumerate(playlists) for t in tracks}
        rows, columns = zip(*pairs, strict=True)
        shape = len(playlists), len(self.tracks)
        self.matrix = sparse.csr_array((np.ones(len(pairs)), (rows, columns)), shape=shape)
        self.counts = self.matrix.sum(axis=0)
        self.unit_columns = self.matrix @ sparse.diags_array(self.counts**-0.5)

    def known(self, seeds):
        return sorted({self.number[seed] for seed in seeds if seed in self.number})

    def cosines(self, tracks):
        return (self.unit_columns[:, tracks].T @ self.unit_columns).toarray()

    def cosine(self, seeds):
        known = self.known(seeds)
        return self.cosines(known).mean(axis=0) if known else np.zeros(len(self.tracks))

    def neighbors(self, seeds, settings):
        """For a corpus so small that every playlist may vote, and one at least does not."""
        weights = np.zeros(len(self.tracks))
        known = self.known(seeds)
        weights[known] = 1 / ((self.counts[known] - 1) ** settings.rarity + 1)
        similarity = self.matrix @ weights / np.sqrt(self.matrix.sum(axis=1))
        votes = similarity**settings.sharpness
        return votes / votes.sum() @ self.matrix / self.counts**settings.damping

    def check(self, rows, scores, seeds, k, source, barred=(), tolerance=1e-4):
        """Asserts that one query's rows are the best k of these scores, and then filler."""
        open_ = [t for t in self.tracks if t not in {*seeds, *barred}]
        listed = [row["track_uri"] for row in rows]
        assert len(set(listed)) == len(listed) == min(k, len(open_))
        assert set(listed) <= set(open_)
        assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))

        best = sorted((scores[self.number[track]] for track in open_), reverse=True)[:k]
        found = [row["score"] for row in rows]
        np.testing.assert_allclose(found, best, rtol=tolerance)
        np.testing.assert_allclose(found, scores[[self.number[t] for t in listed]], rtol=tolerance)
        assert [row["source"] for row in rows] == [source if s else "popular" for s in best]

        def tie_order(track):
            return -self.counts[self.number[track]], track

        assert rows == sorted(rows, key=lambda row: (-row["score"], tie_order(row["track_uri"])))
        filler = [row["track_uri"] for row in rows if row["source"] == "popular"]
        unscored = sorted((t for t in open_ if not scores[self.number[t]]), key=tie_order)
        assert filler == unscored[: len(filler)]

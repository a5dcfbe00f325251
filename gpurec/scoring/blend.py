"""The voting methods. Each is one sum over weighted rows of tracks, so each serves any k.

`neighbors` hears similar playlists, and `title` like-named ones. `blend` hears both, and also
playlists with the same artists, passages with the last seeds, and the seeds' artists and albums.
"""

from collections.abc import Callable

import numpy as np

from gpurec.data.rows import Array, Rows
from gpurec.kernels.structures import Term
from gpurec.scoring.evidence import ONE, Evidence, Near, Voters, Weighted
from gpurec.scoring.method import Batch, Method, Ranked, in_pieces
from gpurec.scoring.signals import WHOLE_SHARE, Groups

_Ballot = tuple[Near | None, float, Array]
"""Some playlists, the power that makes their votes, and what those add up to for each query."""


def prepare(voters: Voters, name: str) -> Method:
    def rank(batch: Batch, depth: int) -> Ranked:
        found = search(Evidence(voters, batch), name, depth)
        return Ranked.of_keys(voters.device.get(found), name)

    return in_pieces(rank, voters.device)


def search(evidence: Evidence, name: str, depth: int) -> Array:
    """The best keys of the named method, on the device, for one of a batch's `pieces`."""
    voters, device = evidence.voters, evidence.voters.device
    terms = _TERMS[name](evidence)
    # Without seeds to say otherwise, a popular track is the better guess.
    damping = voters.settings.damping * (name != "title" and len(evidence.batch.seeds.items) > 0)
    popularity, eligible = voters.index.popularity, voters.scope.eligible
    scales = voters.derived(f"damped by {damping}", popularity, lambda: popularity**-damping)
    if eligible is not None:
        scales = voters.for_run(f"eligible {damping}", lambda: scales * device.put(eligible))
    excluded = device.put(evidence.batch.excluded)
    return device.top(terms, scales, 1 / ONE, excluded, min(depth, len(popularity)))


def _neighbors(evidence: Evidence) -> list[Term]:
    everyone = np.ones(evidence.batch.seeds.height)
    return [_playlists(evidence, [(evidence.neighbors, evidence.voters.settings.sharpness, everyone)])]


def _title(evidence: Evidence) -> list[Term]:
    return [_playlists(evidence, _title_ballots(evidence, np.ones(evidence.batch.seeds.height)))]


def _blend(evidence: Evidence) -> list[Term]:
    voters, settings, signals = evidence.voters, evidence.voters.settings, evidence.voters.signals
    seeds = evidence.batch.seeds.lengths()
    everyone, doubt = np.ones(len(seeds)), 1 / (1 + seeds)
    ballots: list[_Ballot] = [
        (evidence.neighbors, settings.sharpness, everyone),
        (evidence.artist_neighbors, 3, settings.artist_neighbors * everyone),
        *_title_ballots(evidence, doubt),
    ]
    terms = [_playlists(evidence, ballots)]
    if signals.passages is not None and evidence.passages is not None:
        votes = voters.votes(evidence.passages, 1.5, are_playlists=False) * settings.order
        terms.append(voters.dense_term(signals.passages.items_of, evidence.passages.items, votes))
    if signals.artists is not None:
        terms.append(_groups(voters, signals.artists, evidence.seed_artists, settings.artists))
    if signals.albums is not None:
        terms.append(_groups(voters, signals.albums, evidence.seed_albums, settings.albums))
    if signals.artists is not None and (named := evidence.named_artists) is not None:
        square = named.similarity * named.similarity
        weights = square * square * square * voters.device.put(settings.title_artists * doubt)[:, None]
        term = voters.dense_term(signals.artists.tracks_of, named.items, weights / WHOLE_SHARE)
        terms.append(term._replace(values=voters.device.resident(signals.artists.shares)))
    # Always as many terms, so that one compiled kernel serves every corpus.
    idle = terms[0]._replace(rows=voters.device.put(Rows.of_lengths(np.zeros_like(seeds))))
    return terms + [idle] * (5 - len(terms))


def _title_ballots(evidence: Evidence, say: Array) -> list[_Ballot]:
    settings = evidence.voters.settings
    return [
        (evidence.like_named, 2, settings.title * say),
        (evidence.title_neighbors, 3, settings.title_expansion * say),
    ]


def _playlists(evidence: Evidence, ballots: list[_Ballot]) -> Term:
    voters, xp = evidence.voters, evidence.voters.device.xp
    cast = [
        (near.items, voters.votes(near, power) * voters.device.put(say)[:, None])
        for near, power, say in ballots
        if near is not None
    ]
    items, votes = (xp.concatenate(columns, axis=1) for columns in zip(*cast, strict=True))
    return voters.dense_term(voters.index.tracks_of, items, votes)


def _groups(voters: Voters, groups: Groups, held: Weighted, say: float) -> Term:
    """Each artist or album passes its share of the seeds on to its tracks."""
    shares = held.weights / held.rows.reduce(np.add, held.weights)[held.rows.owners()]
    rows, weights = voters.device.put(held.rows), voters.device.put(say * shares / WHOLE_SHARE)
    return voters.term(groups.tracks_of, rows, weights, groups.shares)


_TERMS: dict[str, Callable[[Evidence], list[Term]]] = {
    "neighbors": _neighbors,
    "title": _title,
    "blend": _blend,
}

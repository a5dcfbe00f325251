"""From a method's name to the method, with the parts of the model that it needs."""

from gpurec.choices import EXTRAS, MATCHERS, SOURCES
from gpurec.errors import InputError, warn
from gpurec.matcher import rerank
from gpurec.model.fitted import Fitted
from gpurec.model.request import Request
from gpurec.scoring import baselines, blend, blocks, cosine, doc2vec
from gpurec.scoring.method import Method, Scope

VOTING = ("neighbors", "title", "blend")


def available(model: Fitted) -> list[str]:
    lacking = set(EXTRAS) - set(model.settings.extras)
    lacking |= set() if "titles.items" in model.store else {"title"}
    return [name for name in SOURCES if name not in lacking]


def resolve(model: Fitted, request: Request) -> str:
    name = request.method
    if name == "auto":
        best = "ranker" if "ranker" in model.settings.extras else "blend"
        return "cosine" if request.engine == "blocks" else best
    if name in available(model):
        return name
    if name == "title":
        warn("the model's playlists have no titles, so `title` falls back on `neighbors`")
        return "neighbors"
    raise InputError(f"the model has no {name}; `gpurec fit --with {name}` trains it")


def needs_signals(name: str) -> bool:
    return name in (*VOTING, *MATCHERS)


def prepare(model: Fitted, request: Request, scope: Scope) -> Method:
    name = request.method
    if name in VOTING:
        return blend.prepare(model.voters(scope), name)
    if name in MATCHERS:
        return rerank.prepare(model.voters(scope), model.learned, model.matchers[name], name)
    if name == "cosine":
        return (blocks if request.engine == "blocks" else cosine).prepare(scope)
    if name == "doc2vec":
        return doc2vec.prepare(scope, model.doc2vec)
    return baselines.random(scope, request.seed) if name == "random" else baselines.popular(scope)

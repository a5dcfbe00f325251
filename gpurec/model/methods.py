"""From a method's name to the method, with the parts of the model that it needs."""

from typing import TYPE_CHECKING

from gpurec.model.request import Request
from gpurec.scoring import baselines, blocks, cosine
from gpurec.scoring.method import Method, Scope

if TYPE_CHECKING:
    from gpurec.model.model import Model


def resolve(model: "Model", request: Request) -> str:
    return "cosine" if request.method == "auto" else request.method


def prepare(model: "Model", name: str, scope: Scope, engine: str, request: Request) -> Method:
    if name == "cosine":
        return (blocks if engine == "blocks" else cosine).prepare(scope)
    if name == "random":
        return baselines.random(scope, request.seed)
    return baselines.popular(scope)

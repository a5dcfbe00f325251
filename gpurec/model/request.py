"""Everything that a call to `recommend` can be asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from gpurec.errors import InputError

METHODS = ("auto", "cosine", "popular", "random")
ENGINES = ("fused", "blocks")


class Options(TypedDict, total=False):
    """The keywords of `recommend`; `Request` gives their meanings and defaults."""

    method: str
    engine: str
    device: str
    threads: int | None
    memory: int | str | None
    max_unknown: float
    seed: int
    columns: Mapping[str, str]
    skip_bad_rows: bool


@dataclass(frozen=True)
class Request:
    k: int = 500
    method: str = "auto"
    """`auto` is the best method that the model has."""
    engine: str = "fused"
    """How cosine is computed; both engines give the same lists, up to rounding."""
    device: str = "auto"
    threads: int | None = None
    memory: int | str | None = None
    max_unknown: float = 0.9
    """The share of a large batch's seeds that may be unknown to the model."""
    seed: int = 0
    """For the method `random`."""
    columns: Mapping[str, str] = field(default_factory=dict)
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        for what, value, choices in (("method", self.method, METHODS), ("engine", self.engine, ENGINES)):
            if value not in choices:
                raise InputError(f"no {what} {value!r}; choose from {', '.join(choices)}")
        if self.k < 1:
            raise InputError(f"k must be 1 or more, not {self.k}")
        if not 0 <= self.max_unknown <= 1:
            raise InputError(f"max-unknown is a share from 0 to 1, not {self.max_unknown}")
        if self.engine == "blocks" and self.method not in ("auto", "cosine"):
            raise InputError(f"the engine `blocks` computes cosine, not {self.method}")

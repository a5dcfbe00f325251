"""How a model was fitted. This is stored in its manifest."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from gpurec.errors import InputError, cause
from gpurec.scoring.settings import BlendSettings

WEIGHTS = ("none", "followers")
MATCHERS = ("ranker", "adaboost")
EXTRAS = (*MATCHERS, "doc2vec")


@dataclass(frozen=True)
class Settings:
    weight: str = "none"
    """`followers` counts a playlist once for each follower."""
    extras: tuple[str, ...] = ()
    """The trained methods."""
    seed: int = 0
    blend: Mapping[str, float] = field(default_factory=dict)
    """Those of the `BlendSettings` that were chosen; the rest follow the corpus."""

    def __post_init__(self) -> None:
        chosen = [("weight", self.weight, WEIGHTS)]
        chosen += [("trained method", extra, EXTRAS) for extra in self.extras]
        known = tuple(setting.name for setting in fields(BlendSettings))
        chosen += [("setting", name, known) for name in self.blend]
        for what, value, choices in chosen:
            check_choice(what, value, choices)
        check_seed(self.seed)

    @classmethod
    def of_manifest(cls, stored: Mapping[str, Any]) -> "Settings":
        return cls(**{**stored, "extras": tuple(stored["extras"])})


def check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"no {what} {value!r}; choose from {', '.join(choices)}")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"a seed lies between 0 and {2**32 - 1}, which {seed} does not")


def read_blend(path: Path) -> dict[str, float]:
    """The settings in a file that `gpurec tune` wrote."""
    try:
        return dict(json.loads(path.read_bytes())["blend"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a result of `gpurec tune` ({cause(error)})") from error

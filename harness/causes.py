"""What looking into a failure may come to."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..generators.scope import Scope
from ..generators.seeded import Recipe
from .finding import Finding
from .reducer.search import Failure


class Origin(NamedTuple):
    """How a failing example was drawn, so that Hypothesis can shrink the draw."""

    recipe: Recipe
    scope: Scope


@dataclass(frozen=True)
class Hit:
    case: str
    target: str


@dataclass(frozen=True)
class Flake:
    target: str
    verdict: str
    detail: str
    ops: list[str]
    files: dict[str, bytes]


@dataclass(frozen=True, eq=False)
class Lead:
    """A failure that waits for time to reduce it."""

    target: str
    failure: Failure
    origin: Origin | None
    isolated: bool = True
    """Whether it is down to its culprit nodes, and meets no case's signature."""
    inherited: bool = False
    """Whether an optimizer's baseline fails too."""


Cause: TypeAlias = Hit | Finding | Flake | Lead

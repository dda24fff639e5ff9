"""A share of a run's searching, and what came of it. Both are plain data, so a job may be on another machine."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeAlias

from ....engine.example import Example
from ....generators.scope import Form, Scope
from ....generators.seeded import Recipe
from ...reporting.tally import Tally
from ..job import Context
from ..session import Failed

Arm: TypeAlias = tuple[str, str]
"""A family and the operator that it focuses on."""


class Source(Protocol):
    """Gives examples that start from something of the user's, in families of its own."""

    def focuses(self, usual: Callable[[], dict[str, list[str]]], /) -> dict[str, list[str]]: ...

    def needed_for(self, recipes: Sequence[Recipe], /) -> "Source": ...

    def draw(self, recipe: Recipe, scope: Scope) -> Example | None: ...


@dataclass(frozen=True)
class Batch:
    scope: Scope
    context: Context
    recipes: list[Recipe]
    seconds: float = math.inf
    """After this long it starts no further example."""
    source: Source | None = None
    resting: frozenset[str] = frozenset()
    """The targets that have used their share of the time."""
    avoided: frozenset[Form] = frozenset()
    """What graphs leave out, since one node that a target does not run wastes a whole graph."""
    tries_since: bool = False
    """Whether the earlier release has yet to show that it passes anything."""
    rewards: Mapping[str, float] | None = None
    """What a model is worth if this pass changes it. None unless all targets are optimizers."""
    candidates: int = 1
    """How many examples are drawn for a recipe, of which the newest is run."""
    changes: Mapping[str, list[int]] | None = None
    """By file, the lines of an optimizer that differ from those of the earlier release."""


@dataclass
class ArmResult:
    examples: int = 0
    news: float = 0
    """The examples that passed with a new pair of features. On optimizers, the rewards for the passes that fired."""
    seconds: float = 0.0


@dataclass
class Searched:
    tally: Tally = field(default_factory=Tally)
    failures: list[Failed] = field(default_factory=list)
    arms: defaultdict[Arm, ArmResult] = field(default_factory=partial(defaultdict, ArmResult))
    unfinished: list[Recipe] = field(default_factory=list)
    barren: list[Recipe] = field(default_factory=list)
    """The recipes that gave no example."""
    since_passes: bool = False

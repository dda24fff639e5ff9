"""A share of a run's searching, and what came of it. Both are plain data, so a job may be on another machine."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

from ...engine.example import Example
from ...engine.ir.dtypes import NAMES
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Tensor
from ...engine.registry import resolve
from ...generators.scope import Form, Scope, data_of
from ...generators.seeded import Recipe
from ..baseline.known import Known
from ..reporting.tally import Tally
from ..triage.causes import Cause
from .support import Lessons, Outcome

Arm: TypeAlias = tuple[str, str]
"""A family and the operator that it focuses on."""
Cell: TypeAlias = tuple[str, int, str, str]
"""An operator, its version, a dtype and an edge such as "empty"."""


class Source(Protocol):
    """Gives examples that start from something of the user's, in families of its own."""

    def focuses(self, usual: Callable[[], dict[str, list[str]]], /) -> dict[str, list[str]]: ...

    def needed_for(self, recipes: Sequence[Recipe], /) -> "Source": ...

    def draw(self, recipe: Recipe, scope: Scope) -> Example | None: ...


@dataclass(frozen=True)
class Shard:
    scope: Scope
    targets: list[str]
    known: Known
    recipes: list[Recipe]
    seconds: float = math.inf
    """After this long it starts no further example."""
    spent: dict[str, float] = field(default_factory=dict)
    """Seconds so far by target, and under "" those of generation."""
    source: Source | None = None
    support: Mapping[str, Lessons] = field(default_factory=dict)
    """By target."""
    crowded: frozenset[Form] = frozenset()
    """Those that have enough failures waiting for triage."""


@dataclass
class ArmResult:
    examples: int = 0
    judged: int = 0
    """Those that some target outside the engine did not refuse."""
    seconds: float = 0.0
    failures: int = 0
    news: int = 0


class Failed(NamedTuple):
    """A failing verdict, and its causes as far as they are known."""

    target: str
    verdict: str
    causes: list[Cause]


@dataclass
class Explored:
    tally: Tally = field(default_factory=Tally)
    failures: list[Failed] = field(default_factory=list)
    arms: defaultdict[Arm, ArmResult] = field(default_factory=partial(defaultdict, ArmResult))
    unfinished: list[Recipe] = field(default_factory=list)
    barren: list[Recipe] = field(default_factory=list)
    """Those that gave no example."""
    support: defaultdict[str, Counter[tuple[Form, Outcome]]] = field(default_factory=partial(defaultdict, Counter))
    """By target."""


def cell_of(example: Example, node: Node) -> Cell:
    values = example.values[0]
    operands = [values[name] for name in (*node.inputs, *node.outputs) if name in values]
    tensors = [value for value in operands if isinstance(value, Tensor)]
    data = data_of(node.op, tensors)
    edge = "plain"
    if any(tensor.size == 0 for tensor in tensors):
        edge = "empty"
    elif len(example.steps) > 1:
        edge = "dynamic"
    elif data and (data.rank == 0 or max(data.shape) >= 16):
        edge = "wide" if data.rank else "scalar"
    return node.op, resolve(node, example.model)[1].version, NAMES[data.dtype] if data else "sequence", edge

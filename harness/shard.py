"""A share of a run's work, and what came of it. Both are plain data, so a job may be a process or a Dask worker."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from ..engine.example import Example
from ..engine.ir.dtypes import NAMES
from ..engine.ir.graph import Node
from ..engine.numerics.tensor import Tensor
from ..engine.registry import resolve
from ..generators.scope import Scope
from ..generators.seeded import Recipe
from .case import Case
from .causes import Cause, Lead
from .plan import Plan

Arm: TypeAlias = tuple[str, str]
"""A family and the operator that it focuses on."""
Cell: TypeAlias = tuple[str, int, str, str]
"""An operator, its version, a dtype and an edge such as "empty"."""


@dataclass(frozen=True)
class Shard:
    run: str
    plan: Plan
    scope: Scope
    targets: list[str]
    known: dict[str, list[Case]]
    recipes: list[Recipe]
    seconds: float
    """After this long it starts no further example."""
    seconds_left: float = math.inf
    """Of the whole run."""
    spent: dict[str, float] = field(default_factory=dict)
    """Seconds so far by target, and under "" those of generation."""
    postpones: bool = False
    """Whether a failure that needs reducing is handed back as a lead."""
    allowance: float = math.inf
    """A finding's fair part of the time that is left, given the leads that wait."""
    lead: Lead | None = None
    """To follow, in place of recipes."""


@dataclass
class ArmResult:
    examples: int = 0
    judged: int = 0
    """Those that some target outside the engine did not refuse."""
    seconds: float = 0.0
    hits: int = 0
    findings: int = 0
    cells: set[Cell] = field(default_factory=set)


@dataclass
class Explored:
    families: Counter[str] = field(default_factory=Counter)
    ops: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)
    support: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By target, operator, dtype and verdict."""
    skipped: Counter[str] = field(default_factory=Counter)
    spent: defaultdict[str, float] = field(default_factory=partial(defaultdict, float))
    arms: defaultdict[Arm, ArmResult] = field(default_factory=partial(defaultdict, ArmResult))
    seconds: float = 0.0
    reducing: float = 0.0
    """The part of `seconds` that went into failures which no case explained at first sight."""
    causes: list[Cause] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Tracebacks of opdiff's own."""
    unfinished: list[Recipe] = field(default_factory=list)
    barren: list[Recipe] = field(default_factory=list)
    """Those that gave no example."""


def cell_of(example: Example, node: Node) -> Cell:
    values = example.values[0]
    operands = [values[name] for name in (*node.inputs, *node.outputs) if name in values]
    tensors = [value for value in operands if isinstance(value, Tensor)]
    data = tensors[1:] if node.op in ("Where", "If", "Loop", "ConstantOfShape") and len(tensors) > 1 else tensors
    edge = "plain"
    if any(tensor.size == 0 for tensor in tensors):
        edge = "empty"
    elif len(example.steps) > 1:
        edge = "dynamic"
    elif data and (data[0].rank == 0 or max(data[0].shape) >= 16):
        edge = "wide" if data[0].rank else "scalar"
    return node.op, resolve(node, example.model)[1].version, NAMES[data[0].dtype] if data else "sequence", edge

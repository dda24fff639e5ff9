"""What is known of an operator besides its results. Each is noted beside the operator, and holds for all versions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from .ir.graph import Graph, Node
from .numerics.tensor import Value
from .registry import OPERATORS

Hazard: TypeAlias = Callable[[Node, Graph, Mapping[str, Value]], str]
"""Names the classic edge of arithmetic that these values reach, if any. Saved signatures hold the names."""


@dataclass(frozen=True)
class Facts:
    kin: str = ""
    """Shared by operators that differ in one step at most, and that runtimes often serve with the same code."""
    sort: str = ""
    """Shared by operators that merely take the same operands."""
    contains: str = ""
    """The operator that this one fuses with others."""
    plainness: int = 0
    """Above 0 for the plainest of a sort, which may stand in for the less plain."""
    hazard: Hazard | None = None
    is_product: bool = False
    """Whether it multiplies its first two inputs and sums, which optimizers may do in 8 bits."""
    data_input: int = 0
    """The input whose dtype says most about a node."""
    gates: int = 0
    activations: int = 0
    """Of a recurrent operator, for one direction."""
    implies_last_axis: bool = False
    """Whether exporters leave out a last axis of length 1 from its first operand."""
    holds_model: bool = False
    """Whether its lists of attributes are the data of a trained model, rather than settings."""
    takes_sparse: bool = False
    """Whether its first input is a sparse tensor, which the engine holds as a dense initializer."""
    only_in: str = ""
    """The one runtime that defines it, by the name of its dialect. Others may give the name another meaning."""
    is_random: bool = False
    is_step: bool = False
    """Whether its float result jumps where an input crosses a threshold."""
    ignores_rounding: bool = False
    """Whether its result stays the same when the inputs move by a little."""
    break_ties: Callable[..., Value] | None = None
    """A kernel for inputs that leave the result's shape open. It chooses as `picked`, a target's result, if it may."""
    may_be_refused: Callable[[Node, Sequence[int], int], bool] | None = None
    """Tells a node that the engine runs, as exporters write it, though the specification does not allow it.

    It also gets the ranks of the inputs that are tensors, and the opset.
    """


_FACTS: dict[str, Facts] = {}
_NONE = Facts()


def note(ops: str, **known: Any) -> None:
    for op in ops.split():
        _FACTS[op] = replace(_FACTS.get(op, _NONE), **known)


def noted() -> Mapping[str, Facts]:
    OPERATORS.load()
    return _FACTS


def facts(op: str) -> Facts:
    return noted().get(op, _NONE)

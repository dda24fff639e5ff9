"""Counts what is new in a node: pairs of its version, dtypes, attributes and operands that have not yet met."""

from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import Any

from ...engine.example import Example
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Tensor
from ...generators.strategies import families
from ..reducing.edits.sizes import is_setting
from .shard import Arm, Cell


def tells_news(family: str) -> bool:
    """Whether one node is what the family's examples are about."""
    return family in families() and families()[family].least_nodes == 1


def _class_of(numbers: Any) -> Hashable:
    return min(numbers, default=0) < 0, min(max(map(abs, numbers), default=0), 2)


def _settings(example: Example, node: Node) -> Iterator[Hashable]:
    for name, value in node.attributes.items():
        is_numbers = isinstance(value, tuple) and all(isinstance(each, int) for each in value)
        is_choice = isinstance(value, int) or (isinstance(value, str) and len(value) < 32)
        yield name, _class_of(value) if is_numbers else value if is_choice else None
    for at, name in enumerate(node.inputs[1:], 1):
        if isinstance(operand := example.values[0].get(name), Tensor):
            yield at, operand.rank, _class_of(operand.value.ravel().tolist()) if is_setting(operand.value) else None
    yield len(node.outputs)


class Novelty:
    def __init__(self) -> None:
        self._seen: set[int] = set()

    def of(self, arm: Arm, example: Example, cells: list[Cell]) -> int:
        """Of the node that the arm focuses on. From now on it counts as seen."""
        before = len(self._seen)
        for node, cell in zip(example.model.graph.nodes, cells) if tells_news(arm[0]) else ():
            if node.op == arm[1]:
                self._seen.update(hash((arm, pair)) for pair in combinations([*cell[1:], *_settings(example, node)], 2))
        return len(self._seen) - before

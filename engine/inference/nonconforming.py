"""Where exporters bend the specification, and runtimes follow them because the meaning is plain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from ..facts import facts
from ..ir.dims import Shape
from ..ir.graph import Node, TensorType, ValueType

_MOST_OPERANDS = 6


def readings(node: Node, inputs: Sequence[ValueType | None]) -> Iterator[dict[int, Shape]]:
    """Other shapes for some of a node's operands, by their place, that hold the same elements."""
    tensors = {
        at: each.dims for at, each in enumerate(inputs) if isinstance(each, TensorType) and each.dims is not None
    }
    if facts(node.op).implies_last_axis and 0 in tensors:
        yield {0: (*tensors[0], 1)}
    # A scalar for a list of one, or the other way round. Only Range has such a first operand.
    singles: dict[int, Shape] = {
        at: () if dims else (1,) for at, dims in tensors.items() if set(dims) <= {1} and (at or node.op == "Range")
    }
    for size in range(1, len(singles) + 1) if len(singles) <= _MOST_OPERANDS else ():
        yield from ({at: singles[at] for at in places} for places in combinations(singles, size))


def reshaped(inputs: Sequence[ValueType | None], shapes: Mapping[int, Shape]) -> list[ValueType | None]:
    def one(declared: TensorType, dims: Shape) -> TensorType:
        content = declared.content
        return replace(declared, dims=dims, known=None if content is None else content.reshape(dims))

    return [
        one(each, shapes[at]) if at in shapes and isinstance(each, TensorType) else each
        for at, each in enumerate(inputs)
    ]

"""Classic edges of arithmetic. Many sizes and values lead to each, and all of them are one cause of failure."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..facts import Hazard
from ..ir.dtypes import INT8, UINT8, precision
from ..ir.graph import Graph, Node
from .bounds import magnitude
from .tensor import Tensor, Value

_DWARFING = 16
_FULL_RANGE = [Tensor(-128, INT8)]

SATURATING_PAIRS = "pairs of 8-bit products past 16 bits"


def _operands(node: Node, places: tuple[int, ...], values: Mapping[str, Value]) -> list[Tensor]:
    found = (values.get(name) for at, name in enumerate(node.inputs) if at in places)
    return [each for each in found if isinstance(each, Tensor)]


def overflowing_quotient(node: Node, _: Graph, values: Mapping[str, Value]) -> str:
    operands = _operands(node, (0, 1), values)
    if len(operands) < 2 or not operands[0].is_float:
        return ""
    a, b = map(magnitude, operands)
    with np.errstate(all="ignore"):
        overflows = np.any(np.isfinite(a) & (b > 0) & (a / b > precision(operands[0].dtype).largest))
    return "a quotient past the type's range" if overflows else ""


def long_integers(node: Node, _: Graph, values: Mapping[str, Value]) -> str:
    result = values.get(node.outputs[0])
    is_long = isinstance(result, Tensor) and not result.is_float and magnitude(result).max(initial=0) >= 2**53
    return "an integer result past 2^53" if is_long else ""


def dwarfed_rows(node: Node, _: Graph, values: Mapping[str, Value]) -> str:
    """For a norm over the last axes."""
    tensors = _operands(node, (0,), values)
    return "".join(_dwarfed(x, math.prod(x.shape[: node.attributes.get("axis", -1)])) for x in tensors)


def dwarfed_groups(node: Node, _: Graph, values: Mapping[str, Value]) -> str:
    """For a norm over groups of channels."""
    tensors = _operands(node, (0,), values)
    return "".join(_dwarfed(x, x.shape[0] * node.attributes.get("num_groups", x.shape[1])) for x in tensors)


def _dwarfed(x: Tensor, means: int) -> str:
    if not x.size:
        return ""
    rows = x.value.reshape(means, -1)
    with np.errstate(all="ignore"):
        is_dwarfed = np.any((np.ptp(rows, axis=1) > 0) & (rows.std(axis=1) * _DWARFING < np.abs(rows.mean(axis=1))))
    return "a mean that dwarfs the spread" if is_dwarfed else ""


def wide_pairs(first: tuple[int, int] | None, second: tuple[int, int]) -> Hazard:
    """For a product of 8-bit factors. The arguments say where each stands among the inputs, with its zero point.

    None is a factor that the operator quantizes itself.
    """
    return lambda node, _, values: _wide_pairs(
        _operands(node, first, values) if first else [Tensor(255, UINT8)], _operands(node, second, values)
    )


def float_product(node: Node, graph: Graph, values: Mapping[str, Value]) -> str:
    """An optimizer multiplies what DequantizeLinear was given."""
    sources = {each.outputs[0]: each for each in graph.nodes if each.op == "DequantizeLinear"}
    if node.inputs[0] not in sources:
        return long_integers(node, graph, values)
    names = node.inputs[:2]
    return _wide_pairs(*(_operands(sources[n], (0, 2), values) if n in sources else _FULL_RANGE for n in names))


def _wide_pairs(first: Sequence[Tensor], second: Sequence[Tensor]) -> str:
    """Each factor comes with its zero point, which padding repeats."""
    peak = max(_unsigned_peak(first) * _signed_peak(second), _signed_peak(first) * _unsigned_peak(second))
    return SATURATING_PAIRS if 2 * peak >= 2**15 else ""


def _signed_peak(factor: Sequence[Tensor]) -> float:
    return max((magnitude(each).max(initial=0) for each in factor if each.dtype == INT8), default=0)


def _unsigned_peak(factor: Sequence[Tensor]) -> float:
    """Signed bytes are shifted by 128, for the instructions that multiply unsigned by signed ones."""
    shifts = {INT8: 128, UINT8: 0}
    tensors = (each for each in factor if each.dtype in shifts and each.size)
    return max((int(each.value.max()) + shifts[each.dtype] for each in tensors), default=0)

"""Comparisons, boolean and bitwise operators, and Where."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..errors import require
from ..facts import note
from ..inference.rules import broadcast, same_shape
from ..ir import dims
from ..ir.dims import Dim, Shape
from ..ir.dtypes import BOOL, FLOAT64, INT64, STRING, UINT64, Array
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator


def _gap(a: Tensor, b: Tensor) -> Array:
    """The distance between two values. Integers are subtracted before they become floats."""
    if a.is_float:
        return np.where(a.value == b.value, 0.0, np.abs(a.value - b.value))
    if a.dtype == STRING or a.dtype.kind == "c":
        return np.where(a.value == b.value, 0.0, np.inf)
    wide = UINT64 if a.dtype == UINT64 else INT64
    high, low = (pick(a.value.astype(wide), b.value.astype(wide)) for pick in (np.maximum, np.minimum))
    return np.asarray(high.astype(UINT64) - low.astype(UINT64), FLOAT64)


def compare(relation: Callable[..., Any], a: Tensor, b: Tensor) -> Tensor:
    """Open where the two intervals meet, unless both are points."""
    result = Tensor(relation(a.value, b.value), BOOL)
    if a.radius is None and b.radius is None:
        return result
    radius = a.radii + b.radii
    return result.opened((radius != 0) & ~(_gap(a, b) > radius))


def choose(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Where the condition is in doubt, the radius takes in both candidates."""
    chosen = bounds.where(condition.value, a, b)
    if condition.is_exact:
        return chosen
    both = _gap(a, b) + np.maximum(a.radii, b.radii)
    both = np.where(np.isnan(both), np.inf, both)
    return Tensor(chosen.value, chosen.dtype, np.where(condition.radii != 0, both, chosen.radii))


def _unequal(a: Dim, b: Dim) -> Dim:
    return dims.is_positive(dims.maximum(a - b, b - a))


def _comparison(op: str, relation: Callable[..., Any], content: Callable[[Dim, Dim], Dim]) -> None:
    operator(op, broadcast, since=7, content=content)(lambda a, b: compare(relation, a, b))


_comparison("Equal", np.equal, lambda a, b: 1 - _unequal(a, b))
_comparison("Greater", np.greater, lambda a, b: dims.is_positive(a - b))
_comparison("GreaterOrEqual", np.greater_equal, lambda a, b: dims.is_positive(a - b + 1))
_comparison("Less", np.less, lambda a, b: dims.is_positive(b - a))
_comparison("LessOrEqual", np.less_equal, lambda a, b: dims.is_positive(b - a + 1))
operator("Where", broadcast, content=dims.select)(choose)


def _connective(function: Callable[..., Any], decisive: bool, a: Tensor, b: Tensor) -> Tensor:
    """One certain operand with the decisive value settles the result, whatever the other."""
    settled = ((a.value == decisive) & (a.radii == 0)) | ((b.value == decisive) & (b.radii == 0))
    return Tensor(function(a.value, b.value), BOOL).opened((a.radii + b.radii != 0) & ~settled)


def _bitwise(function: Callable[..., Any], *operands: Tensor) -> Tensor:
    result = Tensor(function(*(operand.value for operand in operands)), operands[0].dtype)
    return result.opened(sum(operand.radius for operand in operands if operand.radius is not None) != 0)


operator("And", broadcast, since=7, content=dims.minimum)(lambda a, b: _connective(np.logical_and, False, a, b))
operator("Or", broadcast, since=7, content=dims.maximum)(lambda a, b: _connective(np.logical_or, True, a, b))
operator("Xor", broadcast, since=7, content=_unequal)(lambda a, b: _bitwise(np.logical_xor, a, b))
operator("Not", same_shape, content=lambda x: 1 - x)(lambda x: _bitwise(np.logical_not, x))
operator("BitwiseAnd", broadcast)(partial(_bitwise, np.bitwise_and))
operator("BitwiseOr", broadcast)(partial(_bitwise, np.bitwise_or))
operator("BitwiseXor", broadcast)(partial(_bitwise, np.bitwise_xor))
operator("BitwiseNot", same_shape)(partial(_bitwise, np.invert))


def bit_shift_shape(x: TensorType, amount: TensorType, *, direction: str) -> Shape:
    require(direction in ("LEFT", "RIGHT"), f"direction is {direction!r}, but must be LEFT or RIGHT")
    return broadcast(x, amount)


@operator("BitShift", bit_shift_shape)
def bit_shift(x: Tensor, amount: Tensor, *, direction: str, version: int) -> Tensor:
    width = 8 * x.dtype.itemsize
    beyond = (amount.value < 0) | (amount.value >= width)

    def shifted(value: Array, steps: Array) -> Array:
        steps = np.where(beyond, width - 1, steps).astype(x.dtype)
        if direction == "LEFT":
            return np.where(beyond, 0, value << steps)
        return np.where(beyond & (value >= 0), 0, value >> steps)

    return _bitwise(shifted, x, amount).opened(beyond & (version < 28))


@operator("IsNaN", same_shape)
def is_nan(x: Tensor) -> Tensor:
    return Tensor(np.isnan(x.value), BOOL).opened(~np.isfinite(x.radii))


@operator("IsInf", same_shape)
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    detected = np.where(x.value < 0, bool(detect_negative), bool(detect_positive))
    return Tensor(np.isinf(x.value) & detected, BOOL).opened(~np.isfinite(x.radii))


note("Equal Less Greater LessOrEqual GreaterOrEqual", sort="comparison")
note("And Or Xor", sort="logic")
note("BitwiseAnd BitwiseOr BitwiseXor", sort="bitwise")
note("Equal And BitwiseAnd", plainness=2)
note("Less Or BitwiseOr", plainness=1)
note("IsNaN IsInf", ignores_rounding=True)
note("Where", data_input=1)

"""Slice, Gather and Roll."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import (
    check_forward,
    check_rank,
    entries,
    fixed_entries,
    ints,
    normal_axes,
    normal_axis,
    unknown_dims,
)
from ..ir.dims import Dim, Shape, at_most, ceil_divide, fresh, is_positive, maximum, minimum, select
from ..ir.dtypes import COMMON, INT64, Array
from ..ir.graph import Node, TensorType
from ..ir.signatures import declare, required
from ..numerics.tensor import Tensor
from ..registry import operator

Integers: TypeAlias = TensorType | Sequence[int]
_BEYOND_ANY_DIM = 2**62


def _clamped(index: Dim, length: Dim, low: Dim, high: Dim) -> Dim:
    """A slice bound: counted from the end if negative, then clamped, with `high` winning on an empty axis."""
    if at_most(_BEYOND_ANY_DIM, index):
        return high
    if at_most(index, -_BEYOND_ANY_DIM):
        return minimum(low, high)
    return minimum(maximum(select(is_positive(-index), index + length, index), low), high)


def _slice_range(start: Dim, end: Dim, step: int, length: Dim) -> tuple[Dim, Dim]:
    """The first index and the number of elements."""
    require(step != 0, "a step is 0")
    if step > 0:
        first, stop = _clamped(start, length, 0, length), _clamped(end, length, 0, length)
        return first, ceil_divide(maximum(stop - first, 0), step)
    first, stop = _clamped(start, length, 0, length - 1), _clamped(end, length, -1, length - 1)
    return first, ceil_divide(maximum(first - stop, 0), -step)


def slice_shape(
    x: TensorType, starts: Integers, ends: Integers, axes: Integers | None = None, steps: TensorType | None = None
) -> Shape:
    for operand in (starts, ends, axes, steps):
        if isinstance(operand, TensorType):
            check_rank(operand, [1], "a list of slice bounds")
    begins, stops = entries(starts), entries(ends)
    chosen = range(len(begins)) if axes is None else fixed_entries(axes)
    if chosen is None:
        return unknown_dims(x.rank)
    strides: list[Dim] = [1] * len(begins) if steps is None else entries(steps)
    require(len(begins) == len(stops) == len(chosen) == len(strides), "starts, ends, axes and steps differ in length")
    dims = list(x.shape)
    for axis, start, end, step in zip(normal_axes(chosen, x.rank), begins, stops, strides):
        unknown = any(isinstance(operand, TensorType) and operand.content is None for operand in (starts, ends))
        dims[axis] = _slice_range(start, end, step, dims[axis])[1] if isinstance(step, int) and not unknown else fresh()
    return tuple(dims)


@operator("Slice", slice_shape, moves=[0])
def slice_(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Tensor | None = None, *, version: int) -> Tensor:
    begins = ints(starts)
    chosen = range(len(begins)) if axes is None else ints(axes)
    check_forward(chosen, version)
    for axis, start, end, step in zip(chosen, begins, ints(ends), [1] * len(begins) if steps is None else ints(steps)):
        first, count = _slice_range(start, end, step, x.shape[axis])
        assert isinstance(first, int) and isinstance(count, int)
        indices = np.array(range(first, first + count * step, step), INT64)
        x = x[(slice(None),) * (axis % x.rank) + (indices,)]
    return x


def checked_indices(indices: Tensor, length: int, *, negative: bool = True) -> Array:
    """Indices into an axis, made non-negative."""
    values = indices.exactly().astype(INT64)
    if values.size and not (-length if negative else 0) <= values.min() <= values.max() < length:
        raise Undefined(f"an index is out of range for length {length}")
    return np.where(values < 0, values + length, values)


def gather_shape(x: TensorType, indices: TensorType, *, axis: int) -> Shape:
    axis = normal_axis(axis, x.rank)
    return (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


@operator("Gather", gather_shape, moves=[0])
def gather(x: Tensor, indices: Tensor, *, axis: int, version: int) -> Tensor:
    chosen = checked_indices(indices, x.shape[axis], negative=version >= 11)
    return x[(slice(None),) * (axis % x.rank) + (chosen,)]


declare("opdiff::Roll", "x:T", "y:T", {"T": COMMON}, {"shifts": required(tuple), "dims": tuple})


def roll_shape(x: TensorType, *, shifts: Sequence[int], dims: Sequence[int] | None) -> Shape:
    require(len(shifts) == (1 if dims is None else len(dims)) > 0, "each shift needs one dim, or a single shift none")
    for dim in dims or ():
        normal_axis(dim, x.rank)
    return x.shape


def roll_body(*, shifts: Sequence[int], dims: Sequence[int] | None, opset: int) -> list[Node]:
    """Valid from opset 14, for any shift and any length."""
    require(opset >= 14, "Roll needs opset 14")
    nodes: list[Node] = []

    def add(op: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(Node(op, inputs, (f"t{len(nodes)}",), attributes))
        return nodes[-1].outputs[0]

    def number(value: int) -> str:
        return add("Constant", value=np.array([value], INT64))

    zero, one = number(0), number(1)
    rolled = "x" if dims else add("Reshape", "x", number(-1))
    for shift, dim in zip(shifts, dims or [0]):
        axis = number(dim)
        length = add("Gather", add("Shape", rolled), axis)
        # An empty axis must not become a division by zero.
        cut = add("Mod", number(-shift), add("Max", length, one))
        rolled = add("Concat", add("Slice", rolled, cut, length, axis), add("Slice", rolled, zero, cut, axis), axis=dim)
    if not dims:
        add("Reshape", rolled, add("Shape", "x"), allowzero=1)
    last = nodes.pop()
    return [*nodes, Node(last.op, last.inputs, ("y",), last.attributes)]


@operator("opdiff::Roll", roll_shape, body=roll_body)
def roll(x: Tensor, *, shifts: Sequence[int], dims: Sequence[int] | None) -> Tensor:
    return x.moved(lambda array: np.roll(array, tuple(shifts), tuple(dims)) if dims else np.roll(array, shifts[0]))


note("Slice", sort="layout")

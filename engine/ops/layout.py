"""Operators that give or change a shape and leave the elements as they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InvalidModel, Undefined, UnknownShape, require
from ..facts import note
from ..inference.content import shape_content
from ..inference.rules import (
    agree,
    broadcast_shapes,
    check_forward,
    check_rank,
    differ,
    divide_exactly,
    entries,
    fixed_entries,
    ints,
    normal_axes,
    normal_axis,
    unknown_dims,
)
from ..ir.dims import Dim, Shape, at_most, fresh, is_positive, maximum, product, select, total, vanishes_with
from ..ir.dtypes import FLOAT32, INT64, STRING, DType
from ..ir.graph import Stored, TensorType, ValueType
from ..numerics.tensor import Tensor, Value, concatenate
from ..registry import EVERY_INPUT, operator

_CONSTANT_DTYPES: dict[str, DType] = {"float": FLOAT32, "int": INT64, "string": STRING}


def _constant(attributes: dict[str, Any]) -> Stored:
    given = {name: value for name, value in attributes.items() if value is not None}
    require(len(given) == 1, f"exactly one value attribute is needed, but there are {len(given)}")
    [(name, value)] = given.items()
    return value if name == "value" else np.array(value, _CONSTANT_DTYPES[name.removeprefix("value_").rstrip("s")])


def constant_type(**attributes: Any) -> TensorType:
    stored = _constant(attributes)
    return TensorType(stored.dtype, tuple(stored.shape), stored)


@operator("Constant", constant_type)
def constant(**attributes: Any) -> Tensor:
    return Tensor.of(_constant(attributes))


def identity_type(x: ValueType) -> ValueType:
    return x


@operator("Identity", identity_type)
def identity(x: Value) -> Value:
    return x


def shape_type(x: TensorType, *, start: int = 0, end: int | None = None) -> TensorType:
    if x.dims is None:
        return TensorType(INT64, (fresh(),))
    dims = x.dims[start:end]
    return TensorType(INT64, (len(dims),), shape_content(dims))


@operator("Shape", shape_type)
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return Tensor(x.shape[start:end], INT64)


def size_type(x: TensorType) -> TensorType:
    return TensorType(INT64, (), shape_content([fresh() if x.dims is None else product(x.dims)]).reshape(()))


@operator("Size", size_type)
def size(x: Tensor) -> Tensor:
    return Tensor(x.size, INT64)


def reshape_shape(x: TensorType, target: TensorType, *, allowzero: int = 0) -> Shape:
    check_rank(target, [1], "shape")
    wanted = entries(target)
    require(wanted.count(-1) <= 1, f"shape {wanted} holds -1 more than once")
    require(not any(at_most(entry, -2) for entry in wanted), f"shape {wanted} holds a dim below -1")
    require(not (allowzero and 0 in wanted and -1 in wanted), f"with allowzero, shape {wanted} cannot hold 0 and -1")
    dims = [_reshaped_dim(entry, axis, x, allowzero) for axis, entry in enumerate(wanted)]
    if x.dims is None:
        return tuple(fresh() if dim == -1 else dim for dim in dims)
    if -1 in dims:
        rest = product(dim for dim in dims if dim != -1)
        dims[dims.index(-1)] = divide_exactly(product(x.dims), rest, f"reshaping {list(x.dims)} to {wanted}")
    elif differ(product(x.dims), product(dims)):
        raise InvalidModel(f"cannot reshape {list(x.dims)} to {wanted}")
    elif len(doubtful := [axis for axis, dim in enumerate(dims) if not at_most(1, dim)]) == 1:
        # Whether or not this entry copies a dim, the others leave it no choice.
        [axis] = doubtful
        if dims[axis] != wanted[axis]:
            dims[axis] = product(x.dims) // product(dims[:axis] + dims[axis + 1 :])
    return tuple(dims)


def _reshaped_dim(entry: Dim, axis: int, x: TensorType, allowzero: int) -> Dim:
    if entry == -1:
        return entry
    if not at_most(0, entry):
        return fresh()
    if allowzero or at_most(1, entry):
        return entry
    # A zero copies the input's dim, and a formula may come to zero at run time.
    if x.dims is None:
        return fresh()
    if axis >= x.rank:
        require(entry != 0, f"the 0 at position {axis} copies a dim that rank {x.rank} lacks")
        return entry
    return entry if vanishes_with(x.dims[axis], entry) else select(is_positive(entry), entry, x.dims[axis])


def reshaped(x: Tensor, *_: object, output_shape: tuple[int, ...]) -> Tensor:
    """The kernel of every operator whose shape rule says it all."""
    return x.reshape(*output_shape)


def flatten_shape(x: TensorType, *, axis: int, version: int) -> Shape:
    if x.dims is None:
        return unknown_dims(2)
    require((-x.rank if version >= 11 else 0) <= axis <= x.rank, f"axis {axis} is out of range for rank {x.rank}")
    return product(x.dims[:axis]), product(x.dims[axis:])


def squeeze_shape(x: TensorType, axes: TensorType | Sequence[int] | None = None) -> Shape:
    if axes is None:
        if not all(dim == 1 or differ(dim, 1) for dim in x.shape):
            raise UnknownShape("without axes, the rank depends on which dims are 1 at run time")
        return tuple(dim for dim in x.shape if dim != 1)
    if (fixed := fixed_entries(axes)) is None:
        return unknown_dims(x.rank - len(entries(axes)))
    dropped = normal_axes(fixed, x.rank)
    for axis in dropped:
        agree(x.shape[axis], 1, f"the length of squeezed axis {axis}")
    return tuple(dim for axis, dim in enumerate(x.shape) if axis not in dropped)


def unsqueeze_shape(x: TensorType, axes: TensorType | Sequence[int]) -> Shape:
    rank = x.rank + len(entries(axes))
    if (fixed := fixed_entries(axes)) is None:
        return unknown_dims(rank)
    added, rest = normal_axes(fixed, rank), iter(x.shape)
    return tuple(1 if axis in added else next(rest) for axis in range(rank))


operator("Reshape", reshape_shape, since=5, moves=[0])(reshaped)
operator("Flatten", flatten_shape, moves=[0])(reshaped)


@operator("Squeeze", squeeze_shape, moves=[0])
@operator("Unsqueeze", unsqueeze_shape, moves=[0])
def squeeze(x: Tensor, axes: Any = None, *, version: int, output_shape: tuple[int, ...]) -> Tensor:
    if axes is not None:
        check_forward(ints(axes), version)
        if not ints(axes) and 1 in x.shape:
            raise Undefined("an empty list of axes may mean none or all")
    return x.reshape(*output_shape)


def transpose_shape(x: TensorType, *, perm: Sequence[int] | None) -> Shape:
    if perm is None:
        return x.shape[::-1]
    dims = unknown_dims(len(perm)) if x.dims is None else x.dims
    require(sorted(perm) == list(range(len(dims))), f"perm {list(perm)} does not permute {len(dims)} axes")
    return tuple(dims[axis] for axis in perm)


@operator("Transpose", transpose_shape, moves=[0])
def transpose(x: Tensor, *, perm: Sequence[int] | None) -> Tensor:
    return x.moved(lambda array: array.transpose(perm))


def expand_shape(x: TensorType, target: TensorType) -> Shape:
    check_rank(target, [1], "shape")
    wanted = entries(target, signed=False)
    require(not any(at_most(entry, -1) for entry in wanted), f"shape {wanted} holds a negative dim")
    return broadcast_shapes(x.shape, tuple(maximum(entry, 0) for entry in wanted))


@operator("Expand", expand_shape, moves=[0])
def expand(x: Tensor, _: Tensor, *, output_shape: tuple[int, ...]) -> Tensor:
    return x.broadcast_to(output_shape)


def concat_shape(*parts: TensorType, axis: int) -> Shape:
    rank = next((part for part in parts if part.dims is not None), parts[0]).rank
    axis = normal_axis(axis, rank)
    shapes = [(replace(part, dims=unknown_dims(rank)) if part.dims is None else part).shape for part in parts]
    dims = list(shapes[0])
    for other in shapes[1:]:
        require(len(other) == rank, f"ranks {rank} and {len(other)} cannot be joined")
        dims = [dim if at == axis else agree(dim, other[at], f"axis {at}") for at, dim in enumerate(dims)]
    dims[axis] = total(each[axis] for each in shapes)
    return tuple(dims)


@operator("Concat", concat_shape, since=4, moves=EVERY_INPUT)
def concat(*parts: Tensor, axis: int, version: int) -> Tensor:
    check_forward([axis], version)
    return concatenate(parts, axis)


note("Shape Size", ignores_rounding=True)
note("Squeeze Unsqueeze Flatten Expand", sort="layout")
note("Squeeze Unsqueeze", may_be_refused=lambda _, ranks, __: any(rank != 1 for rank in ranks[1:]))
note("Transpose", sort="layout", plainness=2)
note("Reshape", sort="layout", plainness=1)

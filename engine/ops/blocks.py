"""Operators that repeat, cut, pad or shuffle whole blocks of a tensor."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InvalidModel, Undefined, require
from ..facts import note
from ..inference.rules import (
    agree,
    check_forward,
    check_rank,
    check_shape,
    check_single,
    divide_exactly,
    entries,
    fixed_entries,
    ints,
    normal_axes,
    normal_axis,
    unknown_dims,
    with_dim,
)
from ..ir.dims import Dim, Shape, at_most, ceil_divide, fresh, total
from ..ir.dtypes import STRING, Array, DType
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator
from .slicing import Integers


def _listed(operand: Integers, count: int, what: str, *, signed: bool = False) -> list[Dim]:
    """The entries of a vector whose length is known from elsewhere."""
    if isinstance(operand, TensorType):
        check_shape(operand, [count], what)
        found: list[Dim] = [fresh(signed=signed) for _ in range(count)] if operand.content is None else entries(operand)
    else:
        require(len(operand) == count, f"{what} has {len(operand)} entries, but {count} are needed")
        found = list(operand)
    require(signed or not any(at_most(entry, -1) for entry in found), f"{what} {found} holds a negative number")
    return found


def tile_shape(x: TensorType, repeats: TensorType) -> Shape:
    dims = unknown_dims(len(entries(repeats))) if x.dims is None else x.dims
    return tuple(dim * count for dim, count in zip(dims, _listed(repeats, len(dims), "repeats")))


@operator("Tile", tile_shape, since=6, moves=[0])
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    return x.moved(lambda array: np.tile(array, ints(repeats)))


def _even_parts(length: Dim, count: int) -> list[Dim]:
    size = ceil_divide(length, count)
    last = length - size * (count - 1)
    require(not at_most(last, -1), f"a length of {length} does not make {count - 1} parts of {size} and a smaller one")
    return [*[size] * (count - 1), last]


def split_shapes(
    x: TensorType,
    split: Integers | None = None,
    *,
    axis: int,
    output_count: int,
    version: int,
    num_outputs: int | None = None,
) -> list[Shape]:
    require(version < 18 or (split is None) != (num_outputs is None), "exactly one of split and num_outputs is needed")
    axis = normal_axis(axis, x.rank)
    length = x.shape[axis]
    if split is not None:
        sizes = _listed(split, output_count, "split")
        agree(total(sizes), length, f"the sum of the parts and the length of axis {axis}")
    elif num_outputs is None:
        sizes = [divide_exactly(length, output_count, "equal parts")] * output_count
    else:
        require(num_outputs == output_count, f"num_outputs is {num_outputs}, but there are {output_count} outputs")
        sizes = _even_parts(length, output_count)
    return [with_dim(x.shape, axis, size) for size in sizes]


def cut(x: Tensor, sizes: Sequence[Any], axis: int) -> list[Tensor]:
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [x[(slice(None),) * (axis % x.rank) + (slice(start, end),)] for start, end in ends]


@operator("Split", split_shapes, since=2, moves=[0])
def split_(x: Tensor, split: Any = None, *, axis: int, output_count: int, version: int) -> list[Tensor]:
    check_forward([axis], version)
    return cut(x, _even_parts(x.shape[axis], output_count) if split is None else ints(split), axis)


def pad_shape(
    x: TensorType,
    pads: Integers,
    constant_value: TensorType | None = None,
    axes: TensorType | None = None,
    *,
    mode: str,
    version: int,
) -> Shape:
    modes = ("constant", "reflect", "edge", *(["wrap"] if version >= 19 else []))
    require(mode in modes, f"mode {mode!r} is not one of {', '.join(modes)}")
    check_single(constant_value, "constant_value")
    if axes is not None and axes.dims is not None:
        check_rank(axes, [1], "axes")
    chosen = range(x.rank) if axes is None else fixed_entries(axes)
    if chosen is None:
        return unknown_dims(x.rank)
    amounts = _listed(pads, 2 * len(chosen), "pads", signed=True)
    dims = list(x.shape)
    for axis, before, after in zip(normal_axes(chosen, x.rank), amounts, amounts[len(chosen) :]):
        length = dims[axis] + before + after
        require(not at_most(length, -1), f"pads {before} and {after} remove more than the {dims[axis]} of axis {axis}")
        dims[axis] = fresh() if isinstance(pads, TensorType) and pads.content is None else length
    return tuple(dims)


def _sources(positions: Array, first: int, length: int, mode: str) -> Array:
    """Where padding takes each position from, when it sees `length` elements from `first` on."""
    offsets = positions - first
    if mode == "wrap":
        return first + offsets % length
    if mode == "reflect" and length > 1:
        return first + length - 1 - np.abs(offsets % (2 * length - 2) - (length - 1))
    return first + np.clip(offsets, 0, length - 1)


def _pad_axis(x: Tensor, axis: int, before: int, after: int, mode: str, filler: Tensor) -> Tensor:
    length = x.shape[axis]
    first = max(-before, 0)
    kept = length - first - max(-after, 0)
    positions = np.arange(-before, length + after)
    leading = (slice(None),) * axis
    along = (slice(None),) + (None,) * (x.rank - axis - 1)
    if before <= 0 and after <= 0:
        return x[(*leading, positions)]
    if kept <= 0:
        if mode != "constant":
            raise Undefined(f"axis {axis} has no element to pad from")
        return filler.broadcast_to((*x.shape[:axis], len(positions), *x.shape[axis + 1 :]))
    sources = _sources(positions, first, kept, mode)
    result = x[(*leading, sources)]
    if mode == "constant":
        return bounds.where((sources == positions)[along], result, filler)
    beyond_mirror = np.abs(positions - np.clip(positions, first, first + kept - 1)) >= kept
    return result.opened(beyond_mirror[along]) if mode == "reflect" else result


def _blank(dtype: DType) -> Tensor:
    """The default padding. One float8 type has no zero."""
    if dtype == STRING:
        return Tensor("", STRING)
    return Tensor(0, dtype).opened(np.zeros(()).astype(dtype).astype(complex) != 0)


@operator("Pad", pad_shape, since=2)
def pad(
    x: Tensor,
    pads: Any,
    constant_value: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
    value: float | None = None,
) -> Tensor:
    filler = _blank(x.dtype) if constant_value is None else constant_value.reshape()
    if value is not None:
        filler = bounds.scalar(value, x.dtype)
    chosen, amounts = range(x.rank) if axes is None else ints(axes), ints(pads)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
        x = _pad_axis(x, axis % x.rank, before, after, mode, filler)
    return x


def center_crop_pad_shape(x: TensorType, shape: TensorType, *, axes: Sequence[int] | None) -> Shape:
    chosen = normal_axes(range(x.rank) if axes is None else axes, x.rank)
    wanted = dict(zip(chosen, _listed(shape, len(chosen), "shape")))
    return tuple(wanted.get(axis, dim) for axis, dim in enumerate(x.shape))


@operator("CenterCropPad", center_crop_pad_shape)
def center_crop_pad(x: Tensor, _: Tensor, *, output_shape: tuple[int, ...]) -> Tensor:
    for axis, (length, wanted) in enumerate(zip(x.shape, output_shape)):
        before = (wanted - length) // 2 if wanted > length else -((length - wanted) // 2)
        x = _pad_axis(x, axis, before, wanted - length - before, "constant", _blank(x.dtype))
    return x


def _image_dims(x: TensorType, blocksize: int, mode: str) -> Shape:
    require(blocksize > 0, f"blocksize is {blocksize}, but must be positive")
    require(mode in ("DCR", "CRD"), f"mode {mode!r} is neither DCR nor CRD")
    if x.dims is None:
        return unknown_dims(4)
    check_rank(x, [4], "input")
    return x.dims


def depth_to_space_shape(x: TensorType, *, blocksize: int, mode: str = "DCR") -> Shape:
    batch, channels, height, width = _image_dims(x, blocksize, mode)
    return batch, divide_exactly(channels, blocksize**2, "channels"), height * blocksize, width * blocksize


@operator("DepthToSpace", depth_to_space_shape)
def depth_to_space(x: Tensor, *, blocksize: int, output_shape: tuple[int, ...], mode: str = "DCR") -> Tensor:
    (batch, _, height, width), depth = x.shape, output_shape[1]
    if mode == "DCR":
        blocks = x.reshape(batch, blocksize, blocksize, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(*output_shape)


def space_to_depth_shape(x: TensorType, *, blocksize: int, mode: str = "DCR") -> Shape:
    batch, channels, height, width = _image_dims(x, blocksize, mode)
    rows, columns = divide_exactly(height, blocksize, "height"), divide_exactly(width, blocksize, "width")
    return batch, channels * blocksize**2, rows, columns


@operator("SpaceToDepth", space_to_depth_shape)
def space_to_depth(x: Tensor, *, blocksize: int, output_shape: tuple[int, ...], mode: str = "DCR") -> Tensor:
    batch, _, rows, columns = output_shape
    blocks = x.reshape(batch, x.shape[1], rows, blocksize, columns, blocksize)
    return blocks.transpose(*((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))).reshape(*output_shape)


def reverse_sequence_shape(x: TensorType, lengths: TensorType, *, batch_axis: int, time_axis: int) -> Shape:
    if {batch_axis, time_axis} != {0, 1}:
        raise InvalidModel(f"batch_axis {batch_axis} and time_axis {time_axis} must be 0 and 1, in either order")
    require(x.rank >= 2, f"input has rank {x.rank}, but needs at least 2")
    check_shape(lengths, [x.shape[batch_axis]], "sequence_lens")
    return x.shape


@operator("ReverseSequence", reverse_sequence_shape)
def reverse_sequence(x: Tensor, lengths: Tensor, *, time_axis: int) -> Tensor:
    counts, times = lengths.exactly(), np.arange(x.shape[time_axis])[:, None]
    if np.any((counts < 0) | (counts > len(times))):
        raise Undefined(f"a sequence length is outside 0 to {len(times)}")
    sources = np.where(times < counts, counts - 1 - times, times)
    return x.swapaxes(0, time_axis)[sources, np.arange(len(counts))].swapaxes(0, time_axis)


note("DepthToSpace SpaceToDepth", kin="depth and space")
note("Tile", sort="layout")

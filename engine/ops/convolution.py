"""Convolutions, and Col2Im. Each gathers patches and leaves the arithmetic to a matrix product or a sum."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_rank, check_shape, divide_exactly, entries, ints
from ..inference.sliding import (
    OUTSIDE,
    SAME,
    Slide,
    padding_mode,
    patches,
    per_axis,
    reader_positions,
    slides,
    spatial_dims,
    split_padding,
    window_positions,
    with_outside,
)
from ..ir.dims import Dim, Shape, at_most, product
from ..ir.dtypes import FLOAT64, FLOATS, INT32, INTEGERS, Array, accumulator, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards
from ..numerics.interpolation import LINEAR, Coordinates, interpolating, sample
from ..numerics.tensor import Tensor
from ..registry import operator
from .quantization import centred, check_pair, is_single, requantized


def _kernel_dims(x: TensorType, w: TensorType, attributes: Mapping[str, Any]) -> Shape:
    rank = len(spatial_dims(x))
    check_rank(w, [x.rank], "the weight")
    require(attributes["group"] >= 1, f"group is {attributes['group']}, but must be positive")
    if attributes["kernel_shape"] is None:
        return w.shape[2:]
    stated = per_axis(attributes, "kernel_shape", rank, 1)
    return tuple(agree(size, dim, "kernel_shape and the weight") for size, dim in zip(stated, w.shape[2:]))


def conv_shape(x: TensorType, w: TensorType, bias: TensorType | None = None, **attributes: Any) -> Shape:
    kernel = _kernel_dims(x, w, attributes)
    agree(x.shape[1], w.shape[1] * attributes["group"], "the channels of the input and of the weight's groups")
    divide_exactly(w.shape[0], attributes["group"], "output channels and groups")
    check_shape(bias, w.shape[:1], "the bias")
    return (x.shape[0], w.shape[0], *(axis.count for axis in slides(x.shape[2:], kernel, attributes)))


def _per_channel(x: Tensor, rank: int) -> Tensor:
    """A scalar or a vector, laid along the first of `rank` axes."""
    return x.reshape(x.size, *[1] * (rank - 1))


def _filtered(columns: Tensor, w: Tensor, bias: Tensor | None, group: int, lengths: Sequence[int]) -> Tensor:
    """Applies [maps, channels per group, *kernel] filters to [batch, channels, taps, places] patches."""
    batch, maps, terms = columns.shape[0], w.shape[0], prod(w.shape[1:])
    y = bounds.matmul(w.reshape(group, maps // group, terms), columns.reshape(batch, group, terms, prod(lengths)))
    y = y.reshape(batch, maps, *lengths)
    if bias is None:
        return y
    if bias.is_float:
        # The sum may start from the bias, which then takes part in every rounding.
        size = _sizes(bias).value
        bias = Tensor(bias.value, bias.dtype, bias.radii + size * (terms * precision(accumulator(bias.dtype)).eps / 2))
    return bounds.add(y, _per_channel(bias, y.rank - 1))


def _against_zeros(w: Tensor) -> Tensor:
    """Whether an infinite weight meets the zeros of the padding, and makes NaN, is the implementation's choice."""
    return w.opened(~np.isfinite(w.value))


@operator("Conv", conv_shape)
@bounds.foldable
def conv(x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    axes = slides(x.shape[2:], w.shape[2:], attributes)
    if any(axis.before or axis.after for axis in axes):
        w = _against_zeros(w)
    return _filtered(patches(x, window_positions(axes)), w, bias, attributes["group"], [axis.count for axis in axes])


def _transposed_slides(counts: Sequence[Dim], kernel: Sequence[Dim], attributes: Mapping[str, Any]) -> list[Slide]:
    """The slides of the convolution that leads from the output back to the input."""
    rank, mode = len(counts), padding_mode(attributes)
    strides, dilations = per_axis(attributes, "strides", rank, 1), per_axis(attributes, "dilations", rank, 1)
    pads, extras = per_axis(attributes, "pads", 2 * rank, 0), per_axis(attributes, "output_padding", rank, 0)
    stated = None if attributes["output_shape"] is None else per_axis(attributes, "output_shape", rank, 1)
    result = []
    for axis, (count, size, stride, dilation, extra) in enumerate(zip(counts, kernel, strides, dilations, extras)):
        require(not at_most(size, 0), f"the kernel has length {size}")
        require(extra < max(stride, dilation), f"output_padding {extra} is not below the stride or the dilation")
        full = stride * (count - 1) + extra + (size - 1) * dilation + 1
        if stated or mode in SAME:
            length = stated[axis] if stated else count * stride
            before, after = split_padding(full - length, mode)
        else:
            before, after = pads[axis], pads[rank + axis]
            length = full - before - after
            require(not at_most(length, 0), f"the output would have length {length}")
        result.append(Slide(length, size, stride, dilation, before, after, count))
    return result


def conv_transpose_shape(x: TensorType, w: TensorType, bias: TensorType | None = None, **attributes: Any) -> Shape:
    kernel = _kernel_dims(x, w, attributes)
    channels = agree(x.shape[1], w.shape[0], "the channels of the input and of the weight")
    divide_exactly(channels, attributes["group"], "input channels and groups")
    maps = w.shape[1] * attributes["group"]
    check_shape(bias, [maps], "the bias")
    return (x.shape[0], maps, *(axis.length for axis in _transposed_slides(x.shape[2:], kernel, attributes)))


def _check_derived_padding(axes: Sequence[Slide], attributes: Mapping[str, Any], version: int) -> None:
    """Refuses the forms in which the specification's text, formulas and shape inference part ways."""
    same, stated = attributes["auto_pad"] in SAME, attributes["output_shape"] is not None
    for axis, extra in zip(axes, per_axis(attributes, "output_padding", len(axes), 0)):
        total = axis.before + axis.after
        if axis.count == 0:
            raise Undefined("the formula for the output's length presumes an input that is not empty")
        if total < 0 and (same or total < -1 or extra + 1 >= axis.stride):
            raise Undefined(f"the output needs a padding of {total}")
        if same and extra and not stated:
            raise Undefined("whether output_padding adds to the length that auto_pad sets is open")
        if version < 11 and (same or stated) and total % 2:
            raise Undefined("before opset 11, the side that takes an odd padding is stated both ways")


def _sizes(x: Tensor) -> Tensor:
    return Tensor(np.where(np.isfinite(x.value), np.abs(x.value), 0.0), FLOAT64)


def _added_in_place(y: Tensor, size: Array, additions: Array) -> Tensor:
    """Overlapping blocks are added into the image one by one, so each addition may round to the image's type."""
    eps, underflow, largest = precision(y.dtype)
    return Tensor(y.value, y.dtype, y.radii + additions * (size * eps / 2 + underflow)).opened(size > largest)


@operator("ConvTranspose", conv_transpose_shape)
@bounds.foldable
def conv_transpose(x: Tensor, w: Tensor, bias: Tensor | None = None, *, version: int, **attributes: Any) -> Tensor:
    axes, group = _transposed_slides(x.shape[2:], w.shape[2:], attributes), attributes["group"]
    _check_derived_padding(axes, attributes, version)
    channels, maps, taps = w.shape[0] // group, w.shape[1], prod(w.shape[2:])
    filters = _against_zeros(w).reshape(group, channels, maps, taps).swapaxes(1, 2)
    filters = filters.reshape(group * maps, channels, taps)
    positions, lengths = reader_positions(axes), [axis.length for axis in axes]
    columns = patches(x, positions)
    y = _filtered(columns, filters, bias, group, lengths)
    if x.dtype == accumulator(x.dtype):
        return y
    size = _filtered(_sizes(columns), _sizes(filters), bias and _sizes(bias), group, lengths).value
    return _added_in_place(y, size, (positions != OUTSIDE).sum(0).reshape(lengths))


def col2im_shape(x: TensorType, image: TensorType, block: TensorType, **attributes: Any) -> Shape:
    check_rank(x, [3], "the input")
    check_rank(image, [1], "image_shape")
    check_shape(block, image.shape, "block_shape")
    lengths, kernel = entries(image, signed=False), entries(block, signed=False)
    require(len(lengths) >= 2, f"image_shape has {len(lengths)} entries, but needs at least 2")
    require(not any(at_most(length, -1) for length in lengths), f"image_shape {lengths} has a negative length")
    agree(x.shape[2], product(axis.count for axis in slides(lengths, kernel, attributes)), "the number of blocks")
    return (x.shape[0], divide_exactly(x.shape[1], product(kernel), "rows and the size of a block"), *lengths)


@operator("Col2Im", col2im_shape)
def col2im(x: Tensor, image: Tensor, block: Tensor, *, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    if x.dtype not in FLOATS | INTEGERS:
        raise Undefined(f"overlapping blocks are summed, which means nothing for {x.dtype}")
    positions = reader_positions(slides(ints(image), ints(block), attributes))
    taps = len(positions)
    blocks = with_outside(x.reshape(*output_shape[:2], taps, x.shape[2]), 3)
    parts = blocks[:, :, np.arange(taps)[:, None], positions]
    summed = bounds.total(parts, 2)
    if x.is_float and x.dtype != accumulator(x.dtype):
        summed = _added_in_place(summed, _sizes(parts).value.sum(2), np.maximum((positions != OUTSIDE).sum(0) - 1, 0))
    return summed.reshape(*output_shape)


def deform_conv_shape(
    x: TensorType,
    w: TensorType,
    offset: TensorType,
    bias: TensorType | None = None,
    mask: TensorType | None = None,
    **attributes: Any,
) -> Shape:
    batch, maps, *counts = conv_shape(x, w, bias, **attributes)
    groups = attributes["offset_group"]
    require(groups >= 1, f"offset_group is {groups}, but must be positive")
    divide_exactly(x.shape[1], groups, "channels and offset groups")
    taps = groups * product(w.shape[2:])
    check_shape(offset, [batch, taps * len(counts), *counts], "the offset")
    check_shape(mask, [batch, taps, *counts], "the mask")
    return (batch, maps, *counts)


@operator("DeformConv", deform_conv_shape)
def deform_conv(
    x: Tensor, w: Tensor, offset: Tensor, bias: Tensor | None = None, mask: Tensor | None = None, **attributes: Any
) -> Tensor:
    axes, groups = slides(x.shape[2:], w.shape[2:], attributes), attributes["offset_group"]
    batch, channels, kernel, counts = x.shape[0], x.shape[1], w.shape[2:], [axis.count for axis in axes]
    taps, places = prod(kernel), prod(counts)
    tap_of, place_of = np.unravel_index(np.arange(taps), kernel), np.unravel_index(np.arange(places), counts)
    shifts = offset.reshape(batch * groups, taps, len(axes), places)
    eps, reads = precision(x.dtype).eps, []
    for number, axis in enumerate(axes):
        regular, shift = axis.coordinates()[np.ix_(tap_of[number], place_of[number])], shifts[:, :, number]
        error = shift.radii + (np.abs(regular) + axis.before + np.abs(shift.value)) * eps
        flat = (batch * groups, taps * places)
        at = Coordinates((regular + shift.value).reshape(flat), error.reshape(flat), eps)
        reads.append(interpolating(at, LINEAR).padded(axis.length, "zeros"))
    columns = sample(x.reshape(batch * groups, channels // groups, *x.shape[2:]), reads)
    if mask is not None:
        columns = bounds.mul(columns, mask.reshape(batch * groups, 1, taps * places))
    return _filtered(
        columns.reshape(batch, channels, taps, places), _against_zeros(w), bias, attributes["group"], counts
    )


def _check_parameter(parameter: TensorType | None, what: str, maps: Dim = 1) -> None:
    """A scale or zero point: single, or for the weight one entry per output channel."""
    if parameter is not None and parameter.dims is not None and not is_single(parameter):
        check_shape(parameter, [maps], what)


def conv_integer_shape(
    x: TensorType, w: TensorType, x_zero: TensorType | None = None, w_zero: TensorType | None = None, **attributes: Any
) -> Shape:
    shape = conv_shape(x, w, **attributes)
    _check_parameter(x_zero, "x_zero_point")
    _check_parameter(w_zero, "w_zero_point", shape[1])
    return shape


def _centred(x: Tensor, zero_point: Tensor | None) -> Tensor:
    return centred(x, zero_point and _per_channel(zero_point, x.rank), INT32)


@operator("ConvInteger", conv_integer_shape)
def conv_integer(
    x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None, **attributes: Any
) -> Tensor:
    return conv(_centred(x, x_zero), _centred(w, w_zero), **attributes)


def qlinear_conv_shape(*operands: TensorType, **attributes: Any) -> Shape:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = operands
    shape = conv_shape(x, w, *bias, **attributes)
    for name, scale, zero_point in (("x", x_scale, x_zero), ("w", w_scale, w_zero), ("y", y_scale, y_zero)):
        _check_parameter(scale, f"{name}_scale", shape[1] if name == "w" else 1)
        check_pair(scale, zero_point)
    return shape


@operator("QLinearConv", qlinear_conv_shape)
def qlinear_conv(*operands: Tensor, **attributes: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = operands
    sums = conv(_centred(x, x_zero), _centred(w, w_zero), *bias, **attributes)
    return requantized(sums, x_scale.reshape(), _per_channel(w_scale, x.rank - 1), y_scale.reshape(), y_zero.reshape())


note("Conv ConvInteger QLinearConv", kin="convolution")
note("Conv ConvTranspose", is_product=True, hazard=hazards.float_product)
note("ConvInteger", hazard=hazards.wide_pairs((0, 2), (1, 3)))
note("QLinearConv", hazard=hazards.wide_pairs((0, 2), (3, 5)))

"""Pooling over windows and over whole images, and MaxUnpool."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_flags, check_shape, entries
from ..inference.sliding import OUTSIDE, SAME, Slide, patches, per_axis, slides, spatial_dims, window_positions
from ..ir.dims import Dim, Shape, at_most
from ..ir.dtypes import INT64, Array, accumulator, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.answers import Pointing
from ..numerics.tensor import Tensor
from ..registry import operator
from .reduction import contenders, reshaped
from .slicing import checked_indices


def _check_options(attributes: Mapping[str, Any]) -> None:
    check_flags(storage_order=attributes.get("storage_order"), count_include_pad=attributes.get("count_include_pad"))
    require(attributes.get("p", 1) >= 1, f"p is {attributes.get('p')}, but a norm needs at least 1")


def pool_shape(x: TensorType, **attributes: Any) -> list[Shape]:
    _check_options(attributes)
    lengths = spatial_dims(x)
    axes = slides(lengths, per_axis(attributes, "kernel_shape", len(lengths), 1), attributes)
    return [(*x.shape[:2], *(axis.count for axis in axes))] * 2


def settled_slides(lengths: Sequence[int], attributes: Mapping[str, Any], *, drops_last: bool) -> list[Slide]:
    """The slides of a pool, unless the specification can be read in two ways on where its windows lie.

    `drops_last` tells whether this version's text drops a window that starts beyond the image.
    """
    axes = slides(lengths, attributes["kernel_shape"], attributes)
    mode, ceil_mode = attributes["auto_pad"], attributes.get("ceil_mode")
    for axis in axes:
        # What the last window leaves unread of the padded image.
        spare = axis.length + axis.before + axis.after - (axis.count - 1) * axis.stride - axis.extent
        if mode in SAME and axis.count and spare > (mode == "SAME_UPPER"):
            raise Undefined(f"the formula for auto_pad gives a padding of {-spare}")
        if ceil_mode and mode == "VALID" and spare:
            raise Undefined("with auto_pad=VALID, the text ignores ceil_mode and onnx's shape inference obeys it")
        dropped = ceil_mode and spare > 0
        kept = axis.count and (axis.count - 1) * axis.stride >= axis.length + axis.before
        if kept or (dropped and not drops_last):
            raise Undefined("whether a window that starts beyond the image counts is open")
    return axes


def _windows(x: Tensor, attributes: Mapping[str, Any], drops_last: bool) -> tuple[list[Slide], Array, Tensor]:
    axes = settled_slides(x.shape[2:], attributes, drops_last=drops_last)
    positions = window_positions(axes)
    return axes, positions, patches(x, positions)


def _image(pooled: Tensor, positions: Array, shape: Sequence[int]) -> Tensor:
    """Windows of padding alone are open."""
    result = pooled.opened((positions == OUTSIDE).all(0)).reshape(*shape)
    result.answers = pooled.answers
    return result


@operator("MaxPool", pool_shape, since=8)
def max_pool(
    x: Tensor, *, version: int, output_count: int, output_shape: tuple[int, ...], **attributes: Any
) -> list[Tensor]:
    _, positions, windows = _windows(x, attributes, version >= 22)
    inside = positions != OUTSIDE
    windows = Tensor(
        np.where(inside, windows.value, -np.inf if x.is_float else limits(x.dtype)[0]), x.dtype, windows.radius
    )
    peak = bounds.largest(windows, 2)
    if output_count == 1:
        return [_image(peak, positions, output_shape)]
    winner = (inside & (windows.value == peak.value[:, :, None])).argmax(2)
    rivals = inside.T & contenders(windows.swapaxes(2, 3))
    at, lengths = np.maximum(positions.T, 0), x.shape[2:]
    if attributes["storage_order"] and x.size:
        at = np.ravel_multi_index(np.unravel_index(at, lengths), lengths, order="F")
    planes = np.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], 1) * prod(lengths)
    indices = Tensor(planes + at[np.arange(len(at)), winner], INT64)
    # An open element may be NaN, which hides the others from some kernels.
    known = (windows.radii < np.inf).all(2)
    several = (rivals.sum(3) > 1) | (np.isnan(peak.value) & rivals.any(3))
    indices = indices.opened(several & ~known)
    if several.any():
        indices = indices.limited_to(Pointing(several & known, np.where(rivals, planes[..., None] + at, -1)))
    return [_image(peak, positions, output_shape), _image(indices, positions, output_shape)]


@operator("AveragePool", pool_shape, since=7)
def average_pool(x: Tensor, *, version: int, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    axes, positions, windows = _windows(x, attributes, version >= 22)
    wide = accumulator(x.dtype)
    summed = bounds.total(bounds.convert(windows, wide), 2)
    inside = (positions != OUTSIDE).sum(0)
    mean = bounds.div(
        summed, Tensor(len(positions) if attributes["count_include_pad"] else np.maximum(inside, 1), wide)
    )
    if attributes["count_include_pad"]:
        # What ceil_mode reads beyond the padding counts in onnx's node tests, but not in torch, which the text cites.
        padded = reduce(np.multiply.outer, [(axis.coordinates() < axis.length + axis.after).sum(0) for axis in axes])
        excess = len(positions) / padded.ravel() - 1
        size = np.where(np.isfinite(mean.value), np.abs(mean.value), 0.0)
        mean = Tensor(mean.value, wide, mean.radii * (1 + excess) + size * excess)
    return _image(bounds.convert(mean, x.dtype), positions, output_shape)


def _norm(x: Tensor, p: int) -> Tensor:
    """Along axis 2. The powers and the exponent 1/p may be rounded to the input's type."""
    step = partial(bounds.pointwise, stored=bounds.rounded)
    powers = step(lambda value: np.abs(value) ** p, x, bounds.FUNCTION_ULPS + p, turns=[0.0])
    summed = bounds.total(powers, 2)
    norm = step(lambda value: np.maximum(value, 0.0) ** (1 / p), summed)
    exponent_error = 0.0 if p.bit_count() == 1 else precision(x.dtype).eps / 2
    drift = np.nan_to_num(norm.value * np.abs(np.log(norm.value)), posinf=0.0) * exponent_error
    return Tensor(norm.value, x.dtype, norm.radii + drift)


@operator("LpPool", pool_shape, since=2)
def lp_pool(x: Tensor, *, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    _, positions, windows = _windows(x, attributes, False)
    return _image(_norm(windows, attributes["p"]), positions, output_shape)


def global_pool_shape(x: TensorType, **attributes: Any) -> Shape:
    _check_options(attributes)
    return (*x.shape[:2], *(1 for _ in spatial_dims(x)))


def _planes(x: Tensor) -> Tensor:
    if 0 in x.shape[2:]:
        raise Undefined("a global pool is a pool whose kernel is the image, which is empty")
    return x.reshape(*x.shape[:2], prod(x.shape[2:]))


@operator("GlobalAveragePool", global_pool_shape)
def global_average_pool(x: Tensor, *, output_shape: tuple[int, ...]) -> Tensor:
    return bounds.mean(_planes(x), 2).reshape(*output_shape)


@operator("GlobalMaxPool", global_pool_shape)
def global_max_pool(x: Tensor, *, output_shape: tuple[int, ...]) -> Tensor:
    return reshaped(bounds.largest(_planes(x), 2), output_shape)


@operator("GlobalLpPool", global_pool_shape, since=2)
def global_lp_pool(x: Tensor, *, p: int, output_shape: tuple[int, ...]) -> Tensor:
    return _norm(_planes(x), p).reshape(*output_shape)


def _unpooled(counts: Sequence[Dim], attributes: Mapping[str, Any]) -> list[Dim]:
    rank = len(counts)
    kernel, strides = per_axis(attributes, "kernel_shape", rank, 1), per_axis(attributes, "strides", rank, 1)
    pads = per_axis(attributes, "pads", 2 * rank, 0)
    full = [(count - 1) * stride + size for count, stride, size in zip(counts, strides, kernel)]
    return [length - pads[axis] - pads[rank + axis] for axis, length in enumerate(full)]


def max_unpool_shape(x: TensorType, indices: TensorType, size: TensorType | None = None, **attributes: Any) -> Shape:
    check_shape(indices, x.shape, "the indices")
    lengths = _unpooled(spatial_dims(x), attributes)
    if size is not None:
        check_shape(size, [x.rank], "output_shape")
        batch, channels, *lengths = entries(size, signed=False)
        agree(batch, x.shape[0], "the batch of output_shape and of the input")
        agree(channels, x.shape[1], "the channels of output_shape and of the input")
    require(not any(at_most(length, 0) for length in lengths), f"the output would have the lengths {lengths}")
    return (*x.shape[:2], *lengths)


_MOST_WRITES = 27
"""Of one element, as from 3 x 3 x 3 windows. Each costs a copy of the result, so an element with more is open."""


@operator("MaxUnpool", max_unpool_shape)
def max_unpool(
    x: Tensor, indices: Tensor, size: Tensor | None = None, *, output_shape: tuple[int, ...], **attributes: Any
) -> Tensor:
    shortest = _unpooled(x.shape[2:], attributes)
    if 0 in x.shape[2:] or not all(map(at_most, shortest, output_shape[2:])):
        raise Undefined(f"no pool with these attributes turns {list(output_shape)} into {list(x.shape)}")
    at, values = checked_indices(indices, prod(output_shape), negative=False).ravel(), x.reshape(x.size)
    value, radius = np.zeros((2, prod(output_shape)))
    value[at] = values.value
    # Overlapping windows name one element several times; if they differ, any of them may win.
    agrees = (value[at] == values.value) | (np.isnan(value[at]) & np.isnan(values.value))
    np.maximum.at(radius, at, np.where(agrees, values.radii, np.inf))
    result = Tensor(value, x.dtype, radius)
    contested = np.isinf(radius) & (np.bincount(at, minlength=radius.size) <= _MOST_WRITES)
    return reshaped(result.or_else(contested, *_writes(result, at[contested[at]], values[contested[at]])), output_shape)


def _writes(result: Tensor, at: Array, values: Tensor) -> Iterator[Tensor]:
    """The result with each element's first write, then with its second, and so on."""
    while at.size:
        places, first = np.unique(at, return_index=True)
        value, radius = result.value.copy(), np.zeros(result.shape)
        value[places], radius[places] = values.value[first], values.radii[first]
        yield Tensor(value, result.dtype, radius)
        at, values = np.delete(at, first), values[np.delete(np.arange(at.size), first)]


note("MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool", kin="pool")

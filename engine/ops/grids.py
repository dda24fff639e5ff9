"""GridSample and AffineGrid."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..inference.rules import agree, check_flags, check_rank, check_shape, entries
from ..inference.sliding import spatial_dims
from ..ir.dims import Shape, at_most
from ..ir.dtypes import FLOAT32, FLOATS, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.interpolation import (
    LINEAR,
    Coordinates,
    Taps,
    as_float,
    cubic,
    from_float,
    interpolating,
    nearest,
    sample,
)
from ..numerics.tensor import Tensor
from ..registry import operator
from .reduction import reshaped

_CUBIC = cubic(-0.75)


def sampling_modes(version: int) -> tuple[str, ...]:
    return ("linear", "nearest", "cubic") if version >= 20 else ("bilinear", "nearest", "bicubic")


def grid_sample_shape(
    x: TensorType, grid: TensorType, *, mode: str, padding_mode: str, align_corners: int, version: int
) -> Shape:
    require(mode in sampling_modes(version), f"mode cannot be {mode!r}")
    require(padding_mode in ("zeros", "border", "reflection"), f"padding_mode cannot be {padding_mode!r}")
    check_flags(align_corners=align_corners)
    if version < 20:
        check_rank(x, [4], "the input")
    check_rank(grid, [x.rank], "the grid")
    agree(grid.shape[-1], len(spatial_dims(x)), "the grid's coordinates and the input's spatial dims")
    return (agree(x.shape[0], grid.shape[0], "the batches"), x.shape[1], *grid.shape[1:-1])


def _grid_taps(normalized: Tensor, length: int, eps: float, attributes: Mapping[str, Any]) -> Taps:
    mode, padding, aligned = attributes["mode"], attributes["padding_mode"], attributes["align_corners"]
    half = (length - aligned) / 2
    value = normalized.value * half + (length - 1) / 2
    # A few binary digits survive the way to pixels in any order of operations, so that their ties are real.
    plain = (normalized.value * 16 % 1 == 0) & ((np.abs(normalized.value) + 2) * length * 64 * eps < 1)
    rounding = np.where(plain, 0.0, (np.abs(normalized.value) + 1) * length * eps)
    # Whatever lies outside is first reflected by some, and has its taps moved by others.
    beyond = np.abs(normalized.value) + normalized.radii > 1
    mirrored = beyond & (padding == "reflection")
    at = Coordinates(value, normalized.radii * half + rounding * (1 + mirrored), eps)
    if mode == "nearest":
        taps = nearest(at._replace(error=at.error + mirrored * eps * np.abs(value)), np.rint)
    elif mode.endswith("cubic") and padding == "border":
        # A location outside has the border's value, so the result may jump where the image ends.
        is_outside = np.abs(normalized.value) > 1
        taps = interpolating(at._replace(value=np.where(is_outside, at.clipped(0, length - 1).value, value)), _CUBIC)
        margin = np.abs(np.abs(normalized.value) - 1) * half
        taps = taps._replace(lost=taps.lost | (margin < at.error))
    elif mode.endswith("cubic"):
        taps = interpolating(at, _CUBIC)
    else:
        # Once clamped, a coordinate has the border's inner neighbour beside it.
        taps = interpolating(at.clipped(0, length - 1) if padding == "border" else at, LINEAR)
    return taps.padded(length, padding if padding != "reflection" else "centres" if aligned else "edges")


@operator("GridSample", grid_sample_shape, since=16)
def grid_sample(x: Tensor, grid: Tensor, *, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    lengths, blends = x.shape[2:], attributes["mode"] != "nearest"
    if 0 in lengths:
        raise Undefined("an empty image has no coordinates")
    if x.dtype.kind == "O" and attributes["padding_mode"] == "zeros":
        raise Undefined("strings have no zero")
    eps = max(precision(grid.dtype).eps, precision(x.dtype if x.dtype in FLOATS else FLOAT32).eps)
    points = grid.reshape(x.shape[0], prod(output_shape[2:]), len(lengths))
    axes = [_grid_taps(points[..., -1 - axis], length, eps, attributes) for axis, length in enumerate(lengths)]
    if blends:
        return from_float(sample(as_float(x), axes), x.dtype).reshape(*output_shape)
    y = _nearest_pixels(x, axes)
    if not y.is_exact:
        # Within rounding of a tie, each axis takes the pixel on one side of it or the other.
        sides = [[taps._replace(pixel=taps.pixel[..., [end]]) for end in (1, 2)] for taps in axes]
        y = y.or_else(np.isinf(y.radii), *(_nearest_pixels(x, each) for each in product(*sides)))
    return reshaped(y, output_shape)


def _nearest_pixels(x: Tensor, axes: Sequence[Taps]) -> Tensor:
    y = sample(x, axes)
    # Even the nearest integer is said to pass through floating point.
    return y.opened(bounds.magnitude(y) > 2**24) if x.dtype.kind in "iu" else y


def affine_grid_shape(theta: TensorType, size: TensorType, *, align_corners: int) -> Shape:
    check_flags(align_corners=align_corners)
    check_rank(size, [1], "size")
    dims = entries(size, signed=False)
    require(len(dims) in (4, 5), f"size has {len(dims)} entries, but needs 4 or 5")
    require(not any(at_most(dim, -1) for dim in dims), f"size {dims} has a negative length")
    rank = len(dims) - 2
    check_shape(theta, [dims[0], rank, rank + 1], "theta")
    return (dims[0] if theta.dims is None else agree(theta.dims[0], dims[0], "the batches"), *dims[2:], rank)


@operator("AffineGrid", affine_grid_shape, since=20)
def affine_grid(theta: Tensor, size: Tensor, *, align_corners: int, output_shape: tuple[int, ...]) -> Tensor:
    lengths, eps = output_shape[1:-1], precision(theta.dtype).eps
    if align_corners and 1 in lengths:
        raise Undefined("a lone pixel cannot lie at both -1 and 1")
    base, error = np.ones((*lengths, len(lengths) + 1)), np.zeros(len(lengths) + 1)
    for axis, (length, at) in enumerate(zip(lengths, np.indices(lengths))):
        column = len(lengths) - 1 - axis
        base[..., column] = (2 * at + 1 - length) / (length - align_corners)
        # The defining function walks a Range, whose steps may add up.
        error[column] = (2 + length / 4) * eps
    points = Tensor(base.reshape(prod(lengths), len(error)), theta.dtype, error)
    return bounds.matmul(points, theta.swapaxes(1, 2)).reshape(*output_shape)

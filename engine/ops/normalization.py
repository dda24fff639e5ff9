"""Layer and RMS norms, and the steps that all norms share. Radii follow the centred formula for the variance."""

from typing import NamedTuple

import numpy as np

from ..errors import require
from ..facts import note
from ..inference.rules import check_broadcasts_to, check_rank, check_shape, normal_axis
from ..ir.dims import Shape
from ..ir.dtypes import FLOAT32, FLOAT64, DType, accumulator, from_code, precision
from ..ir.graph import TensorType
from ..ir.signatures import declare
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import operator
from .products import FLOAT_TYPES
from .reduction import Axes, reduced_shape


class Standardized(NamedTuple):
    values: Tensor
    mean: Tensor
    inverse_deviation: Tensor


def centred(x: Tensor, mean: Tensor) -> Tensor:
    # Kernels fold the mean into a bias, x*f + (b - mean*f), which rounds it twice more.
    folding = np.nan_to_num(np.abs(mean.value), posinf=0.0) * precision(x.dtype).eps
    return bounds.sub(x, Tensor(mean.value, mean.dtype, mean.radii + folding))


def mean_of(x: Tensor, axes: Axes) -> Tensor:
    """Open if a square overflows: a running variance starts from a mean of 0, and an infinity turns it into NaN."""
    peak = bounds.magnitude(x).max(axes, keepdims=True, initial=0.0)
    return bounds.mean(x, axes, True).opened(peak > np.sqrt(precision(accumulator(x.dtype)).largest))


def mean_square(x: Tensor, axes: Axes) -> Tensor:
    square = bounds.mean(bounds.mul(x, x), axes, True)
    # A running variance squares the difference of two means and weighs it by both counts, which overflows sooner.
    count = x.size / max(square.size, 1)
    return square.opened(square.value * (4 * count**3) > precision(accumulator(x.dtype)).largest)


def inverse_root(square: Tensor, epsilon: float) -> Tensor:
    """1 / sqrt(square + epsilon), for a mean of squares: however wide its radius, it is not negative."""
    least = max(epsilon - float(bounds.scalar(epsilon, square.dtype).radii), 0.0)
    shifted = bounds.add(square, epsilon)
    ulps = 2 + bounds.DIVISION_ULPS
    return bounds.pointwise(lambda value: np.maximum(value, least) ** -0.5, shifted, ulps, stored=bounds.rounded)


def standardized(x: Tensor, axes: Axes, epsilon: float, stash: DType, *, centre: bool = True) -> Standardized:
    """The first stage of a norm, computed in `stash`. Without `centre` the mean is left open."""
    x = bounds.convert(x, stash)
    mean = mean_of(x, axes)
    deviations = centred(x, mean) if centre else x
    inverse = inverse_root(mean_square(deviations, axes), epsilon)
    return Standardized(bounds.mul(deviations, inverse), mean.opened(not centre), inverse)


def affine(values: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    scaled = bounds.mul(bounds.convert(values, scale.dtype), scale)
    return scaled if bias is None else bounds.add(scaled, bias)


def check_settings(epsilon: float, stash_type: int = 1) -> DType:
    require(epsilon >= 0, f"epsilon is {epsilon}, but cannot be negative")
    require(from_code(stash_type) in FLOAT_TYPES, f"stash_type {stash_type} is not a float of 16 bits or more")
    return from_code(stash_type)


def trailing_axes(rank: int, axis: int) -> Axes:
    return tuple(range(normal_axis(axis, rank), rank))


def layer_norm_shape(
    x: TensorType, scale: TensorType, bias: TensorType | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[TensorType]:
    stash = check_settings(epsilon, stash_type)
    statistic = TensorType(stash)
    if x.dims is not None:
        statistic = TensorType(stash, reduced_shape(x.dims, trailing_axes(x.rank, axis), 1))
        for name, operand in (("the scale", scale), ("the bias", bias)):
            if operand is not None and operand.dims is not None:
                check_broadcasts_to(operand.dims, x.dims, name)
    return [TensorType(None, x.dims), statistic, statistic]


def standard_layer_norm_shape(
    x: TensorType, scale: TensorType, bias: TensorType | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[TensorType]:
    require(stash_type in (1, 16), f"stash_type is {stash_type}, but must name float32 (1) or bfloat16 (16)")
    return layer_norm_shape(x, scale, bias, axis=axis, epsilon=epsilon, stash_type=stash_type)


@operator("LayerNormalization", standard_layer_norm_shape)
def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[Tensor]:
    values, mean, inverse = standardized(x, trailing_axes(x.rank, axis), epsilon, from_code(stash_type))
    return [affine(values, scale, bias), mean, inverse]


def rms_norm_shape(x: TensorType, scale: TensorType, *, axis: int, epsilon: float, stash_type: int) -> list[TensorType]:
    return layer_norm_shape(x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)[:2]


def _check_filled(x: TensorType, axis: int) -> None:
    """The runtimes that define the contrib norms refuse to normalize over nothing."""
    require(x.dims is None or 0 not in x.dims[axis:], f"the input is {x}, whose dims from axis {axis} on are empty")


def simplified_norm_shape(
    x: TensorType, scale: TensorType, *, axis: int, epsilon: float, stash_type: int
) -> list[TensorType]:
    _check_filled(x, axis)
    return rms_norm_shape(x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)


@operator("RMSNormalization", rms_norm_shape)
@operator("SimplifiedLayerNormalization", simplified_norm_shape)
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> list[Tensor]:
    values, _, inverse = standardized(x, trailing_axes(x.rank, axis), epsilon, from_code(stash_type), centre=False)
    # Definitions differ on whether the first stage passes through x's type on its way to the scale's.
    return [affine(bounds.convert(values, x.dtype), scale), inverse]


_SETTINGS = {"axis": -1, "epsilon": float(np.float32(1e-5)), "stash_type": 1}
_RMS_TYPES = {"T": FLOAT_TYPES, "V": FLOAT_TYPES, "U": (FLOAT32, FLOAT64)}
declare("SimplifiedLayerNormalization", "X:T scale:V", "Y:V inv_std_var:U?", _RMS_TYPES, _SETTINGS)

# nxrt serves both under com.microsoft too, with the statistics in x's type.
declare(
    "com.microsoft::LayerNormalization", "X:T Scale:T B:T?", "Y:T Mean:T? InvStdDev:T?", {"T": FLOAT_TYPES}, _SETTINGS
)
declare(
    "com.microsoft::SimplifiedLayerNormalization", "X:T scale:T", "Y:T inv_std_var:T?", {"T": FLOAT_TYPES}, _SETTINGS
)


def contrib_norm_shape(
    x: TensorType, scale: TensorType, bias: TensorType | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[TensorType]:
    outputs = layer_norm_shape(x, scale, bias, axis=axis, epsilon=epsilon, stash_type=stash_type)
    _check_filled(x, axis)
    if x.dims is not None:
        check_shape(scale, x.dims[axis:], "the scale")
        check_shape(bias, x.dims[axis:], "the bias")
    return [TensorType(None, output.dims) for output in outputs]


@operator("com.microsoft::LayerNormalization", contrib_norm_shape)
def contrib_layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[Tensor]:
    outputs = layer_norm(x, scale, bias, axis=axis, epsilon=epsilon, stash_type=stash_type)
    return [bounds.convert(output, x.dtype) for output in outputs]


@operator("com.microsoft::SimplifiedLayerNormalization", contrib_norm_shape)
def contrib_rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> list[Tensor]:
    outputs = rms_norm(x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)
    return [bounds.convert(output, x.dtype) for output in outputs]


for _name, _offsets in (("SkipLayer", "beta:T? bias:T?"), ("SkipSimplifiedLayer", "bias:T?")):
    declare(
        f"com.microsoft::{_name}Normalization",
        f"input:T skip:T gamma:T {_offsets}",
        "output:T mean:float32? inv_std_var:float32? input_skip_bias_sum:T?",
        {"T": [dtype for dtype in FLOAT_TYPES if dtype != FLOAT64]},
        {"epsilon": float(np.float32(1e-12))},
    )


def skip_norm_shape(x: TensorType, skip: TensorType, *vectors: TensorType | None, epsilon: float) -> list[Shape]:
    check_settings(epsilon)
    check_rank(x, [2, 3], "the input")
    _check_filled(x, -1)
    if skip.dims is not None:
        check_rank(skip, range(2, x.rank + 1), "skip")
        check_shape(TensorType(None, skip.dims[-2:]), x.shape[-2:], "a batch entry of skip")
        check_broadcasts_to(skip.dims, x.shape, "skip")
    for vector in vectors:
        check_shape(vector, x.shape[-1:], "gamma, beta or bias")
    statistic = (*x.shape[:-1], 1)
    return [x.shape, statistic, statistic, x.shape]


def _skip_norm(
    x: Tensor, skip: Tensor, gamma: Tensor, beta: Tensor | None, bias: Tensor | None, epsilon: float, centre: bool
) -> list[Tensor]:
    summed = bounds.add(x, skip) if bias is None else bounds.add(bounds.add(x, skip), bias)
    values, mean, inverse = standardized(summed, (x.rank - 1,), epsilon, FLOAT32, centre=centre)
    return [affine(values, gamma, beta), mean, inverse, summed]


@operator("com.microsoft::SkipLayerNormalization", skip_norm_shape)
def skip_layer_norm(
    x: Tensor, skip: Tensor, gamma: Tensor, beta: Tensor | None = None, bias: Tensor | None = None, *, epsilon: float
) -> list[Tensor]:
    return _skip_norm(x, skip, gamma, beta, bias, epsilon, centre=True)


@operator("com.microsoft::SkipSimplifiedLayerNormalization", skip_norm_shape)
def skip_rms_norm(
    x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None = None, *, epsilon: float
) -> list[Tensor]:
    return _skip_norm(x, skip, gamma, None, bias, epsilon, centre=False)


note("LayerNormalization RMSNormalization SimplifiedLayerNormalization", kin="norm")
note("LayerNormalization", hazard=hazards.dwarfed_rows)
note("com.microsoft::LayerNormalization com.microsoft::SimplifiedLayerNormalization", only_in="nxrt")

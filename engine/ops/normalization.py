"""Operators that scale a tensor by its own statistics. Their radii follow the centred formula for the variance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import bounds
from ..dims import Shape
from ..dtypes import FLOAT32, FLOAT64, DType, accumulator, from_code, precision
from ..errors import UnsupportedModel, require
from ..graph import TensorType
from ..registry import operator
from ..rules import check_broadcasts_to, check_flags, check_rank, check_shape, divide_exactly, normal_axes, normal_axis
from ..signatures import declare
from ..tensor import Tensor
from .products import FLOAT_TYPES
from .reduction import Axes, l1_norm, l2_norm, reduced_shape, reshaped


class Standardized(NamedTuple):
    values: Tensor
    mean: Tensor
    inverse_deviation: Tensor


def _centred(x: Tensor, mean: Tensor) -> Tensor:
    # Kernels fold the mean into a bias, x*f + (b - mean*f), which rounds it twice more.
    folding = np.nan_to_num(np.abs(mean.value), posinf=0.0) * precision(x.dtype).eps
    return bounds.sub(x, Tensor(mean.value, mean.dtype, mean.radii + folding))


def _mean(x: Tensor, axes: Axes) -> Tensor:
    """A running mean turns an infinity into NaN, so an infinite mean is open."""
    mean = bounds.mean(x, axes, True)
    return mean.opened(np.isinf(mean.value))


def _mean_square(x: Tensor, axes: Axes) -> Tensor:
    return bounds.mean(bounds.mul(x, x), axes, True)


def _inverse_root(square: Tensor, epsilon: float) -> Tensor:
    """1 / sqrt(square + epsilon), for a mean of squares: however wide its radius, it is not negative."""
    least = max(epsilon - float(bounds.scalar(epsilon, square.dtype).radii), 0.0)
    shifted = bounds.add(square, epsilon)
    return bounds.pointwise(lambda value: np.maximum(value, least) ** -0.5, shifted, 2 + bounds.DIVISION_ULPS)


def standardized(x: Tensor, axes: Axes, epsilon: float, stash: DType, *, centre: bool = True) -> Standardized:
    """The first stage of a norm, computed in `stash`. Without `centre` the mean is left open."""
    x = bounds.convert(x, stash)
    mean = _mean(x, axes)
    deviations = _centred(x, mean) if centre else x
    inverse = _inverse_root(_mean_square(deviations, axes), epsilon)
    return Standardized(bounds.mul(deviations, inverse), mean.opened(not centre), inverse)


def _affine(values: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    scaled = bounds.mul(bounds.convert(values, scale.dtype), scale)
    return scaled if bias is None else bounds.add(scaled, bias)


def _check_settings(epsilon: float, stash_type: int = 1) -> DType:
    require(epsilon >= 0, f"epsilon is {epsilon}, but cannot be negative")
    require(from_code(stash_type) in FLOAT_TYPES, f"stash_type {stash_type} is not a float of 16 bits or more")
    return from_code(stash_type)


def _trailing_axes(rank: int, axis: int) -> Axes:
    return tuple(range(normal_axis(axis, rank), rank))


def layer_norm_shape(
    x: TensorType, scale: TensorType, bias: TensorType | None = None, *, axis: int, epsilon: float, stash_type: int
) -> list[TensorType]:
    stash = _check_settings(epsilon, stash_type)
    statistic = TensorType(stash)
    if x.dims is not None:
        statistic = TensorType(stash, reduced_shape(x.dims, _trailing_axes(x.rank, axis), 1))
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
    values, mean, inverse = standardized(x, _trailing_axes(x.rank, axis), epsilon, from_code(stash_type))
    return [_affine(values, scale, bias), mean, inverse]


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
    values, _, inverse = standardized(x, _trailing_axes(x.rank, axis), epsilon, from_code(stash_type), centre=False)
    # Definitions differ on whether the first stage passes through x's type on its way to the scale's.
    return [_affine(bounds.convert(values, x.dtype), scale), inverse]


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
    _check_settings(epsilon)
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
    return [_affine(values, gamma, beta), mean, inverse, summed]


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


def _check_least_rank(x: TensorType, least: int) -> None:
    require(x.rank >= least, f"the input has rank {x.rank}, but needs rank {least} or more")


def _per_channel(vector: Tensor, rank: int) -> Tensor:
    return vector.reshape(vector.size, *[1] * (rank - 2))


def batch_norm_shape(
    x: TensorType,
    *vectors: TensorType,
    epsilon: float,
    training_mode: int | None = None,
    spatial: int = 1,
    output_count: int,
) -> list[Shape]:
    if not spatial:
        raise UnsupportedModel("the engine lacks BatchNormalization with spatial=0")
    _check_settings(epsilon)
    check_flags(training_mode=training_mode)
    counts = (1, 5) if training_mode is None else (3,) if training_mode else (1,)
    require(output_count in counts, f"{output_count} outputs, but this mode gives {' or '.join(map(str, counts))}")
    _check_least_rank(x, 1)
    channels = x.shape[1:2] or (1,)
    for name, vector in zip(("the scale", "the bias", "the mean", "the variance"), vectors):
        check_shape(vector, channels, name)
    return [x.shape, *[channels] * 4]


@operator("BatchNormalization", batch_norm_shape, since=7)
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    epsilon: float,
    momentum: float,
    output_count: int,
) -> list[Tensor]:
    # Where the operands' types differ, the specification does not say in which one to compute.
    working = max((x.dtype, scale.dtype, mean.dtype), key=lambda dtype: precision(dtype).eps)

    def spread(vector: Tensor) -> Tensor:
        return bounds.convert(_per_channel(vector, x.rank), working)

    def output(centre: Tensor, inverse: Tensor) -> Tensor:
        values = bounds.mul(_centred(bounds.convert(x, working), spread(centre)), spread(inverse))
        return bounds.convert(_affine(values, spread(scale), spread(bias)), x.dtype)

    def running(old: Tensor, new: Tensor) -> Tensor:
        old, new = bounds.convert(old, working), bounds.convert(new.reshape(new.size), working)
        rest = bounds.sub(1.0, bounds.scalar(momentum, working))
        return bounds.convert(bounds.add(bounds.mul(old, momentum), bounds.mul(new, rest)), mean.dtype)

    if output_count == 1:
        return [output(mean, bounds.div(1.0, bounds.sqrt(bounds.add(spread(var), epsilon))))]
    wide, axes = bounds.convert(x, accumulator(working)), (0, *range(2, x.rank))
    batch_mean = _mean(wide, axes)
    batch_var = _mean_square(_centred(wide, batch_mean), axes)
    y = output(batch_mean, _inverse_root(bounds.convert(batch_var, working), epsilon))
    if output_count == 3:
        return [y, running(mean, batch_mean), running(var, batch_var)]
    # Before opset 14, nothing says which variance the other outputs hold.
    saved_mean = bounds.convert(batch_mean.reshape(mean.size), x.dtype)
    return [y, running(mean, batch_mean), running(var, batch_var).opened(True), saved_mean, var.opened(True)]


def instance_norm_shape(x: TensorType, scale: TensorType, bias: TensorType, *, epsilon: float) -> Shape:
    _check_settings(epsilon)
    _check_least_rank(x, 3)
    check_shape(scale, x.shape[1:2], "the scale")
    check_shape(bias, x.shape[1:2], "the bias")
    return x.shape


@operator("InstanceNormalization", instance_norm_shape)
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    values = standardized(x, _trailing_axes(x.rank, 2), epsilon, x.dtype).values
    return _affine(values, _per_channel(scale, x.rank), _per_channel(bias, x.rank))


def group_norm_shape(
    x: TensorType, *vectors: TensorType, epsilon: float, num_groups: int, stash_type: int = 1, version: int
) -> Shape:
    _check_settings(epsilon, stash_type)
    _check_least_rank(x, 2)
    require(num_groups > 0, f"num_groups is {num_groups}, but must be positive")
    divide_exactly(x.shape[1], num_groups, "channels per group")
    for name, vector in zip(("the scale", "the bias"), vectors):
        check_shape(vector, x.shape[1:2] if version >= 21 else [num_groups], name)
    return x.shape


@operator("GroupNormalization", group_norm_shape)
def group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, stash_type: int | None = None
) -> Tensor:
    members = x.shape[1] // num_groups
    grouped = x.reshape(x.shape[0], num_groups, members, *x.shape[2:])
    stash = x.dtype if stash_type is None else from_code(stash_type)
    values = standardized(grouped, _trailing_axes(grouped.rank, 2), epsilon, stash).values
    # Opset 18 has one scale and one bias for each group.
    per_group = (num_groups, scale.size // num_groups, *[1] * (x.rank - 2))
    return reshaped(_affine(values, scale.reshape(*per_group), bias.reshape(*per_group)), x.shape)


def mean_variance_shape(x: TensorType, *, axes: Sequence[int], epsilon: float = 0.0) -> Shape:
    _check_settings(epsilon)
    normal_axes(axes, x.rank)
    return x.shape


@operator("MeanVarianceNormalization", mean_variance_shape)
def mean_variance_norm(x: Tensor, *, axes: Sequence[int], epsilon: float = 1e-9, version: int) -> Tensor:
    chosen = normal_axes(axes or range(x.rank), x.rank)
    wide = bounds.convert(x, accumulator(x.dtype)) if version >= 29 else x
    mean = _mean(wide, chosen)
    deviations = _centred(wide, mean)
    variance = _mean_square(deviations, chosen)
    if version < 29:
        # Here the definition itself is E[x²] - E[x]², whose cancellation may even leave a negative variance.
        radius = bounds.sub(_mean_square(wide, chosen), bounds.mul(mean, mean)).radii
        variance = Tensor(variance.value, variance.dtype, np.maximum(variance.radii, radius))
    deviation = bounds.root(variance) if version >= 29 else bounds.sqrt(variance)
    return bounds.convert(bounds.div(deviations, bounds.add(deviation, epsilon)), x.dtype)


def lp_norm_shape(x: TensorType, *, axis: int, p: int) -> Shape:
    require(p in (1, 2), f"p is {p}, but must be 1 or 2")
    normal_axis(axis, x.rank)
    return x.shape


@operator("LpNormalization", lp_norm_shape)
def lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    norm = (l1_norm if p == 1 else l2_norm)(x, (axis,))
    all_zero = ((x.value == 0) & (x.radii == 0)).all(axis, keepdims=True)
    return bounds.where(all_zero, 0.0, bounds.div(x, norm))


def lrn_shape(x: TensorType, *, size: int) -> Shape:
    require(size > 0, f"size is {size}, but must be positive")
    _check_least_rank(x, 3)
    return x.shape


@operator("LRN", lrn_shape)
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    channels = x.shape[1]
    offsets = np.arange(-min((size - 1) // 2, channels), min(size // 2, channels) + 1)
    neighbours = np.arange(channels)[:, None] + offsets
    inside = ((neighbours >= 0) & (neighbours < channels)).reshape(*neighbours.shape, *[1] * (x.rank - 2))
    windows = bounds.where(inside, bounds.mul(x, x)[:, neighbours.clip(0, channels - 1)], 0.0)
    base = bounds.add(bounds.mul(bounds.total(windows, 2), bounds.div(bounds.scalar(alpha, x.dtype), size)), bias)
    # A window that slides along the channels carries the rounding of each step with it.
    peak = np.nan_to_num(np.abs(base.value), posinf=0.0).max(1, keepdims=True, initial=0.0)
    base = Tensor(base.value, x.dtype, base.radii + peak * (channels * precision(accumulator(x.dtype)).eps))
    power = base.value**beta
    # An error in the exponent, or in a logarithm on the way, grows with the size of that logarithm.
    relative = precision(x.dtype).eps / precision(accumulator(x.dtype)).eps
    growth = np.nan_to_num(np.abs(power * np.log(power)), posinf=0.0) * 2 * relative
    return bounds.div(x, bounds.pointwise(lambda value: value**beta, base, floor=growth))

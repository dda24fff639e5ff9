"""Norms over channels or chosen axes: batch, instance, group, mean-variance, Lp and local response."""

from collections.abc import Sequence

import numpy as np

from ..errors import UnsupportedModel, require
from ..facts import note
from ..inference.rules import check_flags, check_shape, divide_exactly, normal_axes, normal_axis
from ..ir.dims import Shape
from ..ir.dtypes import FLOAT32, accumulator, from_code, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import operator
from .normalization import (
    affine,
    centred,
    check_settings,
    inverse_root,
    mean_of,
    mean_square,
    standardized,
    trailing_axes,
)
from .reduction import l1_norm, l2_norm, reshaped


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
    check_settings(epsilon)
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
        values = bounds.mul(centred(bounds.convert(x, working), spread(centre)), spread(inverse))
        return bounds.convert(affine(values, spread(scale), spread(bias)), x.dtype)

    def running(old: Tensor, new: Tensor) -> Tensor:
        old, new = bounds.convert(old, working), bounds.convert(new.reshape(new.size), working)
        rest = bounds.sub(1.0, bounds.scalar(momentum, working))
        return bounds.convert(bounds.add(bounds.mul(old, momentum), bounds.mul(new, rest)), mean.dtype)

    if output_count == 1:
        return [output(mean, bounds.div(1.0, bounds.sqrt(bounds.add(spread(var), epsilon))))]
    wide, axes = bounds.convert(x, accumulator(working)), (0, *range(2, x.rank))
    batch_mean = mean_of(wide, axes)
    batch_var = mean_square(centred(wide, batch_mean), axes)
    y = output(batch_mean, inverse_root(bounds.convert(batch_var, working), epsilon))
    if output_count == 3:
        return [y, running(mean, batch_mean), running(var, batch_var)]
    # Before opset 14, nothing says which variance the other outputs hold.
    saved_mean = bounds.convert(batch_mean.reshape(mean.size), x.dtype)
    return [y, running(mean, batch_mean), running(var, batch_var).opened(True), saved_mean, var.opened(True)]


def instance_norm_shape(x: TensorType, scale: TensorType, bias: TensorType, *, epsilon: float) -> Shape:
    check_settings(epsilon)
    _check_least_rank(x, 3)
    check_shape(scale, x.shape[1:2], "the scale")
    check_shape(bias, x.shape[1:2], "the bias")
    return x.shape


@operator("InstanceNormalization", instance_norm_shape)
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    values = standardized(x, trailing_axes(x.rank, 2), epsilon, x.dtype).values
    return affine(values, _per_channel(scale, x.rank), _per_channel(bias, x.rank))


def group_norm_shape(
    x: TensorType, *vectors: TensorType, epsilon: float, num_groups: int, stash_type: int = 1, version: int
) -> Shape:
    check_settings(epsilon, stash_type)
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
    values = standardized(grouped, trailing_axes(grouped.rank, 2), epsilon, stash).values
    # Opset 18 has one scale and one bias for each group.
    per_group = (num_groups, scale.size // num_groups, *[1] * (x.rank - 2))
    return reshaped(affine(values, scale.reshape(*per_group), bias.reshape(*per_group)), x.shape)


def mean_variance_shape(x: TensorType, *, axes: Sequence[int], epsilon: float = 0.0) -> Shape:
    check_settings(epsilon)
    normal_axes(axes, x.rank)
    return x.shape


@operator("MeanVarianceNormalization", mean_variance_shape)
def mean_variance_norm(x: Tensor, *, axes: Sequence[int], epsilon: float = 1e-9, version: int) -> Tensor:
    chosen = normal_axes(axes or range(x.rank), x.rank)
    wide = bounds.convert(x, accumulator(x.dtype)) if version >= 29 else x
    mean = mean_of(wide, chosen)
    deviations = centred(wide, mean)
    variance = mean_square(deviations, chosen)
    if version < 29:
        # Here the definition itself is E[x²] - E[x]², whose cancellation may even leave a negative variance.
        radius = bounds.sub(mean_square(wide, chosen), bounds.mul(mean, mean)).radii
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
    # The attributes are float32, and so may their quotient be.
    factor = bounds.convert(bounds.div(Tensor(alpha, FLOAT32), size), x.dtype)
    base = bounds.add(bounds.mul(bounds.total(windows, 2), factor), bias)
    # A window that slides along the channels carries the rounding of each step with it.
    peak = np.nan_to_num(np.abs(base.value), posinf=0.0).max(1, keepdims=True, initial=0.0)
    base = Tensor(base.value, x.dtype, base.radii + peak * (channels * precision(accumulator(x.dtype)).eps))
    power = base.value**beta
    # An error in the exponent, or in a logarithm on the way, grows with the size of that logarithm.
    relative = precision(x.dtype).eps / precision(accumulator(x.dtype)).eps
    growth = np.nan_to_num(np.abs(power * np.log(power)), posinf=0.0) * 2 * relative
    return bounds.div(x, bounds.pointwise(lambda value: value**beta, base, floor=growth))


note("GroupNormalization InstanceNormalization", hazard=hazards.dwarfed_groups)

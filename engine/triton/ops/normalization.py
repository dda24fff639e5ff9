"""The layer, RMS and skip norms."""

import math
from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...ir.dtypes import from_code
from .. import launcher
from ..launch import launch, row_tiling
from ..tiles import load, own_indices, store
from .layout import dense


@triton.jit
def _repeating(operand, period, row, column, length, inside):
    return load(operand + row % period * length + column, inside)


@triton.jit
def _summed(x, skip, skip_period, bias, row, column, length, inside):
    value = load(x + row * length + column, inside)
    if skip is not None:
        value += _repeating(skip, skip_period, row, column, length, inside)
    if bias is not None:
        value += _repeating(bias, 1, row, column, length, inside)
    return value


@triton.jit
def norm_kernel(
    out, means, inverse_deviations, sums, x, skip, skip_period, bias, scale, scale_period, shift, shift_period,
    count, length, epsilon, CENTER: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Normalizes the rows of x + skip + bias. The other operands' rows repeat, each with its period."""
    row = own_indices(ROWS)[:, None]
    lane = tl.arange(0, BLOCK)[None, :]
    live = row < count
    zeros = tl.full((ROWS, BLOCK), 0.0, tl.float32)
    mean = tl.full((ROWS, 1), 0.0, tl.float32)
    if CENTER:
        total = zeros
        for start in range(0, length, BLOCK):
            total += _summed(x, skip, skip_period, bias, row, start + lane, length, live & (start + lane < length))
        mean = tl.sum(total, 1, keep_dims=True) / length

    # A pass of its own, because the mean square less the squared mean cancels where the mean is large.
    squares = zeros
    for start in range(0, length, BLOCK):
        inside = live & (start + lane < length)
        deviation = tl.where(inside, _summed(x, skip, skip_period, bias, row, start + lane, length, inside) - mean, 0.0)
        squares += deviation * deviation
    inverse_deviation = 1.0 / tl.sqrt_rn(tl.sum(squares, 1, keep_dims=True) / length + epsilon)
    if means is not None:
        store(means + row, mean, live)
        store(inverse_deviations + row, inverse_deviation, live)

    for start in range(0, length, BLOCK):
        column = start + lane
        inside = live & (column < length)
        value = _summed(x, skip, skip_period, bias, row, column, length, inside)
        if sums is not None:
            store(sums + row * length + column, value, inside)
        value = (value - mean) * inverse_deviation * _repeating(scale, scale_period, row, column, length, inside)
        if shift is not None:
            value += _repeating(shift, shift_period, row, column, length, inside)
        store(out + row * length + column, value, inside)


def _periodic(operand: Tensor | None, shape: torch.Size, axis: int) -> tuple[Tensor | None, int]:
    """An operand that broadcasts to `shape`, as whole rows, and the number of rows after which they repeat."""
    if operand is None:
        return None, 1
    dims = (1,) * (len(shape) - operand.dim()) + operand.shape
    first = next((at for at in range(axis) if dims[at] != 1), axis)
    return dense(operand.view(dims[first:]).expand(shape[first:])), math.prod(shape[first:axis])


def normalize(
    x: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    skip: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float,
    center: bool,
    statistics: torch.dtype | None = None,
    keep_sum: bool = False,
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """The result; the means and inverse deviations if `statistics` gives their type; and with `keep_sum`, the sum."""
    axis += x.dim() if axis < 0 else 0
    count, length = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
    out = scale.new_empty(x.shape)
    per_row = x.shape[:axis] + (1,) * (x.dim() - axis)
    means, inverse_deviations = (x.new_empty(per_row, dtype=statistics) if statistics else None for _ in range(2))
    sums = x.new_empty(x.shape) if keep_sum else None
    programs, tiling = row_tiling(count, length)
    launch(
        norm_kernel, programs, out, means, inverse_deviations, sums, x, *_periodic(skip, x.shape, axis), bias,
        *_periodic(scale, x.shape, axis), *_periodic(shift, x.shape, axis), count, length, epsilon,
        CENTER=center, **tiling,
    )  # fmt: skip
    return out, means, inverse_deviations, sums


def _stashed_norm(
    center: bool,
    own_type: bool,
    x: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
    output_count: int,
) -> tuple[Tensor | None, ...]:
    """With `own_type`, the statistics have x's type and not the stash's."""
    stash = getattr(torch, from_code(stash_type).name)
    if stash == torch.float64:
        raise NotImplementedError("no kernel normalizes in float64")
    statistics = None if output_count == 1 else x.dtype if own_type else stash
    out, means, inverses, _ = normalize(
        x, scale, shift, axis=axis, epsilon=epsilon, center=center, statistics=statistics
    )
    return (out, means, inverses) if center else (out, inverses)


launcher("LayerNormalization")(partial(_stashed_norm, True, False))
launcher("RMSNormalization", "SimplifiedLayerNormalization")(partial(_stashed_norm, False, False))
launcher("com.microsoft::LayerNormalization")(partial(_stashed_norm, True, True))
launcher("com.microsoft::SimplifiedLayerNormalization")(partial(_stashed_norm, False, True))


@launcher("com.microsoft::SkipLayerNormalization")
def skip_layer_norm(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float,
    output_count: int,
    center: bool = True,
) -> tuple[Tensor | None, ...]:
    statistics = torch.float32 if output_count > 1 else None
    return normalize(
        x, scale, shift, skip, bias, epsilon=epsilon, center=center, statistics=statistics, keep_sum=output_count > 3
    )


@launcher("com.microsoft::SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float, output_count: int
) -> tuple[Tensor | None, ...]:
    return skip_layer_norm(x, skip, scale, None, bias, epsilon=epsilon, output_count=output_count, center=False)

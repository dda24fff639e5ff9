"""Running sums and products along an axis."""

from collections.abc import Callable

import numpy as np

from ..facts import note
from ..inference.rules import check_flags, check_single, fixed_entries, ints, normal_axis
from ..ir.dims import Shape
from ..ir.dtypes import Array, accumulator, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards, summation
from ..numerics.tensor import Tensor
from ..registry import operator
from .reduction import product
from .softmax import softmax_shape


def running_shape(x: TensorType, axis: TensorType, *, exclusive: int, reverse: int) -> Shape:
    check_flags(exclusive=exclusive, reverse=reverse)
    check_single(axis, "the axis")
    normal_axis((fixed_entries(axis) or [0])[0], x.rank)
    return x.shape


def _running(step: np.ufunc, axis: int, exclusive: int, reverse: int) -> Callable[[Array], Array]:
    def run(array: Array) -> Array:
        line = array.swapaxes(axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            line = np.concatenate([np.full_like(line[:1], step.identity), line[:-1]])
        return step.accumulate(line, dtype=line.dtype)[:: -1 if reverse else 1].swapaxes(axis, 0)

    return run


def _axis(axis: Tensor, rank: int) -> int:
    return normal_axis(ints(axis)[0], rank)


@operator("CumSum", running_shape)
def cumulative_sum(x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    along = _axis(axis, x.rank)
    run = _running(np.add, along, exclusive, reverse)
    steps = summation.steps(x.value, [along], x.dtype)
    return bounds.bilinear(lambda terms, ones: run(terms * ones), x, Tensor(1, x.dtype), x.shape[along], steps)


@operator("CumProd", running_shape)
def cumulative_product(x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    along = _axis(axis, x.rank)
    return product(x, _running(np.multiply, along, exclusive, reverse), x.shape[along])


@operator("LogCumSumExp", softmax_shape)
def log_cumulative_sum_exp(x: Tensor, *, axis: int) -> Tensor:
    value = np.logaddexp.accumulate(x.value, axis)
    finite = np.isfinite(value)
    strayed = np.where(finite, np.logaddexp.accumulate(x.value + x.radii, axis) - value, 0.0)
    # Each step rounds the running result. Errors from steps far below it have died away.
    steps = np.ones(x.shape).cumsum(axis)
    own = (steps * (np.where(finite, np.abs(value), 0.0) / 2 + 2) + 2 * bounds.FUNCTION_ULPS) * precision(
        accumulator(x.dtype)
    ).eps
    return bounds.rounded(value, np.where(np.isfinite(x.radii.cumsum(axis)), strayed + own, np.inf), x.dtype)


note("CumSum CumProd", kin="cumulative")
note("CumSum", hazard=hazards.long_integers)

"""The Reduce operators, ArgMax and ArgMin."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from ..errors import UnknownShape, UnsupportedModel, require
from ..facts import note
from ..inference.rules import check_flags, check_rank, fixed_entries, ints, normal_axes, normal_axis
from ..ir import dims
from ..ir.dims import Dim, Shape, fresh
from ..ir.dtypes import FLOAT32, FLOAT64, INT64, Array, DType, accumulator, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards, summation
from ..numerics.answers import Pointing
from ..numerics.tensor import Tensor
from ..registry import operator

Axes: TypeAlias = tuple[int, ...]
Reduction: TypeAlias = Callable[[Tensor, Axes], Tensor]
"""Keeps the reduced axes, with length 1."""

_LARGEST_EXPONENT = 700.0
"""Up to here, exp stays within float64's range."""


def _chosen(listed: Sequence[int], rank: int, noop: int) -> Axes:
    return normal_axes(listed, rank) if listed or noop else tuple(range(rank))


def reduced_shape(shape: Shape, axes: Sequence[int], keepdims: int) -> Shape:
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape) if keepdims or axis not in axes)


def reduce_shape(
    x: TensorType, axes: TensorType | Sequence[int] | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Shape:
    check_flags(keepdims=keepdims, noop_with_empty_axes=noop_with_empty_axes)
    if isinstance(axes, TensorType) and axes.dims is not None:
        check_rank(axes, [1], "axes")
    listed = [] if axes is None else fixed_entries(axes)
    if listed is None:
        assert isinstance(axes, TensorType)
        return _shape_for_unknown_axes(x.shape, axes.dims[0] if axes.dims else fresh(), keepdims)
    if not (listed or keepdims or noop_with_empty_axes):
        return ()
    return reduced_shape(x.shape, _chosen(listed, x.rank, noop_with_empty_axes), keepdims)


def _shape_for_unknown_axes(shape: Shape, count: Dim, keepdims: int) -> Shape:
    rank = len(shape)
    require(not isinstance(count, int) or count <= rank, f"{count} axes do not fit rank {rank}")
    if count == rank or not rank:
        return reduced_shape(shape, range(rank), keepdims)
    if keepdims:
        return tuple(1 if dim == 1 else fresh() for dim in shape)
    if not isinstance(count, int):
        raise UnknownShape("the number of axes is known only at run time")
    # Whichever axes go, a dim moves forward by at most `count` places.
    return tuple(shape[at] if len(set(shape[at : at + count + 1])) == 1 else fresh() for at in range(rank - count))


def _register(op: str, reduction: Reduction, since: int = 1, symbolic: Callable[..., Dim] | None = None) -> None:
    def kernel(x: Tensor, axes: Any = None, *, noop_with_empty_axes: int = 0, output_shape: Axes) -> Tensor:
        result = reduction(x, _chosen([] if axes is None else ints(axes), x.rank, noop_with_empty_axes))
        return reshaped(result, output_shape)

    def content(x: TensorType, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0) -> Any:
        if symbolic is None or x.content is None:
            raise UnsupportedModel(f"{op} has no symbolic form")
        listed = [] if axes is None else fixed_entries(axes) or []
        combine = np.frompyfunc(symbolic, 2, 1)
        chosen = _chosen(listed, x.rank, noop_with_empty_axes)
        result = reduce(lambda array, axis: combine.reduce(array, axis, keepdims=True), chosen, x.content)
        return result if keepdims else result.squeeze(chosen)

    operator(op, reduce_shape, since=since, reduces=content)(kernel)


def reshaped(result: Tensor, shape: Sequence[int]) -> Tensor:
    """A kernel's last step. Unlike `Tensor.reshape`, it keeps a set of answers, and that an overflow must show."""
    moved = result.reshape(*shape)
    moved.answers = result.answers
    moved.final_radius = None if result.final_radius is None else result.final_radius.reshape(shape)
    return moved


def _as_float(x: Tensor, dtype: DType = FLOAT64) -> Tensor:
    return x if x.is_float else bounds.rounded(x.value.astype(FLOAT64), x.radii, dtype)


def _stored(result: Tensor, dtype: DType) -> Tensor:
    """A real result in the operator's type. An integer type holds it truncated, and is open where it cannot."""
    if result.dtype == dtype:
        return result
    whole, (low, high) = bounds.stepped(np.trunc, result), limits(dtype)
    fits = (whole.value - whole.radii >= low) & (whole.value + whole.radii < high)
    return Tensor(np.where(fits, whole.value, 0), dtype, whole.radius).opened(~fits)


def _sum(x: Tensor, axes: Axes) -> Tensor:
    return bounds.total(x, axes, True)


def _mean(x: Tensor, axes: Axes) -> Tensor:
    if x.is_float:
        # The sum may be stored in x's type before it is divided.
        mean = bounds.mean(x, axes, True)
        return bounds.rounded(mean.value, mean.radii, x.dtype, 0.5)
    summed = _sum(x, axes)
    if x.size == 0:
        return summed.opened(True)
    count = np.asarray(x.size // summed.size, x.dtype)
    remainder = np.fmod(summed.value, count)
    # Which way an integer mean rounds is open.
    radius = np.ceil(summed.radii / count) + ((remainder != 0) | (summed.radii > 0))
    return Tensor((summed.value - remainder) // count, x.dtype, radius)


def sum_of_squares(x: Tensor, axes: Axes) -> Tensor:
    return _sum(bounds.mul(x, x), axes)


def l1_norm(x: Tensor, axes: Axes) -> Tensor:
    return _sum(bounds.absolute(x), axes)


def l2_norm(x: Tensor, axes: Axes) -> Tensor:
    return _stored(bounds.root(_as_float(sum_of_squares(x, axes), FLOAT32)), x.dtype)


def product(x: Tensor, multiply: Callable[[Array], Any], terms: int) -> Tensor:
    """What `multiply` makes of x by multiplying at most `terms` elements together, in any order."""
    value, size = multiply(x.value), bounds.magnitude(x)
    reach = np.where(np.isfinite(size), size, 1.0) + x.radii
    # No partial product exceeds that of the factors above 1.
    greatest = multiply(np.maximum(reach, 1.0))
    doubted = multiply(x.radii == 0) == 0
    if not x.is_float:
        return Tensor(value, x.dtype).opened(doubted | ~(greatest < limits(x.dtype)[1] * (1 - 1e-12) + 1))
    eps, underflow, largest = precision(x.dtype)
    growth = (1 + eps / 2) ** terms
    finite = np.isfinite(value)
    radius = np.where(finite, multiply(reach) * growth - np.abs(value) + terms * underflow * greatest, 0.0)
    # Factors that underflow to zero would turn an infinity into NaN.
    vanishes = multiply(np.where((size > 0) & (size < 1), size, 1.0)) < 2 * underflow
    unsettled = ~(greatest * growth < largest) | (~finite & (doubted | vanishes))
    return bounds.rounded(value, np.where(unsettled, np.inf, np.maximum(radius, 0.0)), x.dtype)


def _product(x: Tensor, axes: Axes) -> Tensor:
    terms = int(np.prod([x.shape[axis] for axis in axes]))
    return product(x, lambda array: array.prod(axes, array.dtype, keepdims=True), terms)


def _log_sum(x: Tensor, axes: Axes) -> Tensor:
    summed = _as_float(_sum(x, axes), FLOAT32)
    return _stored(bounds.log(summed if x.size else Tensor(summed.value, summed.dtype)), x.dtype)


def _log_sum_exp(array: Array, axes: Axes) -> Array:
    peak = array.max(axes, keepdims=True, initial=-np.inf)
    at_peak = array == peak
    # Leaving out the peak's own 1 keeps the digits of a result near zero.
    rest = np.where(at_peak, 0.0, np.exp(array - peak)).sum(axes, keepdims=True)
    return peak + np.log1p(rest + np.maximum(at_peak.sum(axes, keepdims=True) - 1, 0))


def log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    """Of floats, as computed after subtracting the maximum."""
    value = _log_sum_exp(x.value, axes)
    terms = max(x.size // max(value.size, 1), 1)
    steps = np.maximum(summation.steps(np.exp(x.value - value), axes, x.dtype), 1)
    own = (2 * bounds.FUNCTION_ULPS + steps / 2) * precision(accumulator(x.dtype)).eps
    own += (2 + 2 * np.log(terms)) * precision(x.dtype).eps
    # The function is convex, so it strays furthest upward.
    strayed = (
        0.0 if x.radius is None else np.where(np.isfinite(value), _log_sum_exp(x.value + x.radius, axes) - value, 0)
    )
    settled = np.isfinite(x.radii).all(axes, keepdims=True)
    return bounds.approximated(value, np.where(settled, strayed + own, np.inf), x.dtype)


def _plain_log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    """Before opset 29 the definition is log(sum(exp(x))) in float64, which overflows."""
    result = log_sum_exp(_as_float(x, FLOAT32), axes)
    return _stored(result.opened(np.isfinite(result.value) & (np.abs(result.value) > _LARGEST_EXPONENT)), x.dtype)


_register("ReduceSum", _sum, symbolic=lambda a, b: a + b)
_register("ReduceProd", _product, symbolic=lambda a, b: a * b)
_register("ReduceMax", lambda x, axes: bounds.largest(x, axes, True), symbolic=dims.maximum)
_register("ReduceMin", lambda x, axes: bounds.smallest(x, axes, True), symbolic=dims.minimum)
_register("ReduceMean", _mean)
_register("ReduceSumSquare", sum_of_squares)
_register("ReduceL1", l1_norm)
_register("ReduceL2", l2_norm)
_register("ReduceLogSum", _log_sum)
_register("ReduceLogSumExp", _plain_log_sum_exp)
_register("ReduceLogSumExp", log_sum_exp, since=29)


def arg_shape(x: TensorType, *, axis: int, keepdims: int, select_last_index: int = 0) -> Shape:
    check_flags(keepdims=keepdims, select_last_index=select_last_index)
    axis = normal_axis(axis, x.rank)
    require(x.shape[axis] != 0, f"axis {axis} is empty, so no index can be chosen")
    return reduced_shape(x.shape, [axis], keepdims)


def extreme_index(x: Tensor, axis: int, *, greatest: bool = True, last: bool = False) -> Tensor:
    """Keeps the axis. The radius reaches every element that may win instead. A NaN may win, or be ignored."""
    length = x.shape[axis]
    find = np.argmax if greatest else np.argmin
    found = find(np.flip(x.value, axis) if last else x.value, axis, keepdims=True)
    index = length - 1 - found if last else found
    values, radius = x.value.astype(FLOAT64, copy=False), None
    if x.radius is not None:
        slack = x.radius + np.take_along_axis(x.radius, index, axis)
        rivals = (slack > 0) & ~(np.abs(values - np.take_along_axis(values, index, axis)) > slack)
        positions = np.arange(length).reshape(-1, *[1] * (x.rank - 1 - axis % x.rank))
        radius = np.where(rivals, np.abs(positions - index), 0).max(axis, keepdims=True)
    unknown = ~np.isfinite(x.radii).all(axis, keepdims=True)
    result, met = Tensor(index, INT64, radius).opened(unknown), np.isnan(values).any(axis, keepdims=True) & ~unknown
    if not met.any():
        return result
    rows = Tensor(values if greatest else -values, x.dtype, x.radius).moved(
        lambda array: np.expand_dims(array, -1).swapaxes(axis % x.rank, -1)
    )
    return result.limited_to(Pointing(met, np.where(contenders(rows), np.arange(length), -1)))


def contenders(rows: Tensor) -> Array:
    """A mask of the elements that may be the maximum along the last axis: a NaN, or the greatest of the others."""
    values = rows.value.astype(FLOAT64, copy=False)
    least = np.fmax.reduce(values - rows.radii, -1, keepdims=True, initial=-np.inf)
    return np.asarray(~(values + rows.radii < least))


@operator("ArgMax", arg_shape)
def arg_max(x: Tensor, *, axis: int, select_last_index: int = 0, output_shape: Axes) -> Tensor:
    return reshaped(extreme_index(x, axis, last=bool(select_last_index)), output_shape)


@operator("ArgMin", arg_shape)
def arg_min(x: Tensor, *, axis: int, select_last_index: int = 0, output_shape: Axes) -> Tensor:
    return reshaped(extreme_index(x, axis, greatest=False, last=bool(select_last_index)), output_shape)


note("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceSumSquare", kin="reduction")
note("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp", kin="reduction")
note("ReduceSum ReduceSumSquare ReduceL1 ReduceProd", hazard=hazards.long_integers)
note("ArgMax ArgMin", kin="index of an extreme")

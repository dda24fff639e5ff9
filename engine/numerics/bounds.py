"""Arithmetic on tensors that carries radii along. Kernels compose these steps; docs/judging.md gives the budgets."""

from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ..errors import Undefined
from ..ir.dtypes import FLOAT64, FLOATS, Array, DType, accumulator, limits, precision
from . import summation
from .mode import skips_radii
from .tensor import Tensor, combined

Operand: TypeAlias = Tensor | float
Axes: TypeAlias = int | tuple[int, ...] | None

DIVISION_ULPS = 2.5
"""GPUs divide by an approximate reciprocal, and optimizers turn a division into a product."""
FUNCTION_ULPS = 8.0
"""For exp, log and their kin, in ULP of float32 or float64. The specification sets no accuracy for them."""
_VANISHING = 800.0
"""A logit this far below another has a weight of 0 in every type."""
_EXTREMES: dict[bool, tuple[Any, Any]] = {True: (np.maximum, np.fmax), False: (np.minimum, np.fmin)}
"""For the greatest and for the least: the function that passes a NaN on, and the one that ignores it."""


def rounded(value: Any, radius: Any, dtype: DType, ulps: float = 1.0, sources: Sequence[Tensor] = ()) -> Tensor:
    """A float result that was computed to within `radius`, then stored in `dtype` with `ulps` of relative error.

    An infinity counts as an overflow where the elementwise `sources` are all finite.
    """
    if skips_radii():
        return Tensor(value, dtype)
    eps, underflow, largest = precision(dtype)
    reach = np.abs(value) + radius
    widened = radius + reach * (ulps * eps) + underflow
    if reach.max(initial=0.0) < largest * (1 - ulps * eps):
        return Tensor(value, dtype, widened)
    finite = np.isfinite(value)
    final = np.where(np.isfinite(radius), np.where(finite, widened, 0.0), np.inf)
    overflowed = ~finite & ~np.isnan(value) if sources else False
    for source in sources:
        overflowed = overflowed & np.isfinite(source.value)
    if dtype == FLOAT64:
        # The engine's own numbers end here too. If the operands leave the last place in doubt, so is the overflow.
        unsure = overflowed & (radius > largest * eps / 8) & (radius < np.inf)
        value = np.where(unsure, np.copysign(largest, value), value)
        final = np.where(unsure, radius + largest * (ulps * eps), final)
    overflowed = overflowed | (finite & (np.abs(value) + final > largest))
    result = Tensor(value, dtype, np.where(overflowed, np.inf, final))
    result.final_radius = np.broadcast_to(final, result.shape)
    sunk = overflowed & (value < 0)
    return result.below(np.where(sunk, np.maximum(value, -largest) + final, np.inf)) if np.any(sunk) else result


def nearest(value: Array, dtype: DType) -> Array:
    """Rounds to the grid of a float type, ties to even, as if its exponent had no upper limit."""
    exponent = _last_place(value, dtype)
    return np.asarray(np.ldexp(np.rint(np.ldexp(value, -exponent)), exponent))


def _last_place(value: Array, dtype: DType) -> Array:
    info = ml_dtypes.finfo(dtype)
    return np.asarray(np.maximum(np.where(value == 0, info.minexp, np.frexp(value)[1] - 1), info.minexp) - info.nmant)


def past_nearest(value: Array, dtype: DType) -> Array:
    """The distance to a neighbour of the type's nearest number, with a margin for the engine's own rounding."""
    stored = nearest(value, dtype)
    return np.asarray(np.abs(stored - value) + np.ldexp(1.001, _last_place(stored, dtype)))


def approximated(value: Any, radius: Any, dtype: DType, ulps: float = 1.0, sources: Sequence[Tensor] = ()) -> Tensor:
    """`rounded` for a transcendental function. In 16 bits, libraries may miss the nearest number by a step."""
    if dtype.itemsize == 2 and not skips_radii():
        eps, underflow, _ = precision(dtype)
        radius = radius + np.fmax(past_nearest(value, dtype) - np.abs(value) * (ulps * eps) - underflow, 0.0)
    return rounded(value, radius, dtype, ulps, sources)


def with_ceiling(result: Tensor, rising: Callable[..., Any], *operands: Tensor) -> Tensor:
    """Carries the operands' ceilings through a step that does not fall as any of them rises."""
    if all(operand.ceiling is None for operand in operands):
        return result
    eps, underflow, largest = precision(result.dtype)
    # Raising a ceiling is always safe, and keeps it finite.
    ends = [np.maximum(operand.upper, -precision(operand.dtype).largest) for operand in operands]
    slack = sum(np.abs(end) * eps for end in ends) if len(ends) > 1 else 0.0
    end = np.maximum(rising(*ends), -largest)
    return result.below(np.where(end < 0, end * (1 - 4 * eps) + slack + underflow, np.inf))


def _scaling(result: Tensor, function: Callable[..., Any], x: Tensor, factor: Tensor) -> Tensor:
    """A product or a quotient keeps x's ceiling where the factor is surely positive."""
    if x.ceiling is None:
        return result
    low, high = factor.value - _radius(factor), factor.value + _radius(factor)
    positive = (low > 0) & (high < np.inf)
    return with_ceiling(
        result, lambda end: np.where(positive, np.maximum(function(end, low), function(end, high)), np.inf), x
    )


def scalar(number: float, dtype: DType) -> Tensor:
    """An attribute or a mathematical constant, which an implementation may round to `dtype` first."""
    if dtype not in FLOATS or not np.isfinite(number):
        return Tensor(number, dtype)
    error = abs(float(np.asarray(number, FLOAT64).astype(dtype)) - number)
    return Tensor(number, dtype, error or None)


def convert(x: Tensor, dtype: DType) -> Tensor:
    """A float tensor in another float type, for a step that is computed at that precision."""
    if precision(dtype).eps <= precision(x.dtype).eps and precision(dtype).largest >= precision(x.dtype).largest:
        if x.dtype == dtype:
            return x
        return with_ceiling(Tensor(x.value, dtype, x.radius, given=x.given), np.positive, x)
    return with_ceiling(rounded(x.value, x.radii, dtype, 0.51), np.positive, x)


def _pair(a: Operand, b: Operand) -> tuple[Tensor, Tensor]:
    if isinstance(a, Tensor):
        return a, b if isinstance(b, Tensor) else scalar(b, a.dtype)
    assert isinstance(b, Tensor)
    return scalar(a, b.dtype), b


def _radius(x: Tensor) -> Any:
    return 0.0 if x.radius is None else x.radius


def magnitude(x: Tensor) -> Array:
    return np.abs(x.value.astype(FLOAT64, copy=False))


def stays_in_range(centre: Any, radius: Any, dtype: DType) -> Any:
    """Whether no integer within the radius wraps. Near 2^63, a float is too coarse to show a small radius."""
    low, high = limits(dtype)
    reach = radius + np.abs(centre) * 1e-15 * (dtype.itemsize == 8)
    return (radius == 0) | ((centre - reach >= low) & (centre + reach <= high))


def _integer(function: Callable[..., Any], a: Tensor, b: Tensor, radius: Any) -> Tensor:
    """Wrapping integer arithmetic, open where it wraps."""
    value = np.asarray(function(a.value, b.value))
    estimate = function(a.value.astype(FLOAT64), b.value.astype(FLOAT64))
    low, high = limits(a.dtype)
    wrapped = np.abs(estimate - value.astype(FLOAT64)) > (high - low) / 4
    if a.radius is None and b.radius is None:
        return Tensor(value, a.dtype).opened(wrapped)
    return Tensor(value, a.dtype, np.where(stays_in_range(estimate, radius, a.dtype) & ~wrapped, radius, np.inf))


def _sum_of_two(function: Callable[..., Any], first: Operand, second: Operand) -> Tensor:
    a, b = _pair(first, second)
    radius = _radius(a) + _radius(b)
    if not a.is_float:
        return _integer(function, a, b, radius)
    if skips_radii():
        return Tensor(function(a.value, b.value), a.dtype)
    # Relative to the operands rather than the result, since the order of a chain of additions is open.
    size = np.abs(a.value) + np.abs(b.value)
    reorder = np.where(np.isfinite(size), size, 0.0) * (precision(a.dtype).eps / 2)
    result = rounded(function(a.value, b.value), radius + reorder, a.dtype, 0.51, (a, b))
    return with_ceiling(result, np.add, a, b) if function is np.add else result


def add(a: Operand, b: Operand) -> Tensor:
    return _sum_of_two(np.add, a, b)


def sub(a: Operand, b: Operand) -> Tensor:
    return _sum_of_two(np.subtract, a, b)


def _product_radius(product: Callable[..., Any], a: Tensor, b: Tensor) -> Any:
    radius = 0.0 if a.radius is None else product(a.radius, magnitude(b) + _radius(b))
    return radius if b.radius is None else radius + product(magnitude(a), b.radius)


def mul(first: Operand, second: Operand) -> Tensor:
    a, b = _pair(first, second)
    radius = _product_radius(np.multiply, a, b)
    if not a.is_float:
        return _integer(np.multiply, a, b, radius)
    value = a.value * b.value
    if not np.isfinite(radius).all():
        # An infinity stays one whatever the other factor's error, unless that factor may be zero.
        signs_certain = (magnitude(a) > _radius(a)) & (magnitude(b) > _radius(b))
        radius = np.where(np.isinf(value) & signs_certain, 0.0, radius)
    return _scaling(
        rounded(value, radius, a.dtype, 1.0, (a, b)), np.multiply, *((b, a) if a.ceiling is None else (a, b))
    )


def div(first: Operand, second: Operand) -> Tensor:
    a, b = _pair(first, second)
    if not a.is_float:
        return _integer_div(a, b)
    value = a.value / b.value
    radius: Any = 0.0
    if a.radius is not None or b.radius is not None:
        clearance = np.abs(b.value) - _radius(b)
        radius = np.where(clearance > 0, (_radius(a) + np.abs(value) * _radius(b)) / clearance, np.inf)
        radius = np.where(np.isinf(a.value) & (_radius(a) == 0) & (clearance > 0), 0.0, radius)
    elif not b.given:
        radius = np.where(np.isinf(value) & (b.value == 0), np.inf, 0.0)
    result = rounded(value, radius, a.dtype, DIVISION_ULPS if a.dtype.itemsize > 2 else 1.5, (a, b))
    return _scaling(result, np.divide, a, b)


def check_divisor(a: Tensor, b: Tensor) -> None:
    """Integer division traps on a zero divisor and on the least integer over -1."""
    if 0 in np.broadcast_shapes(a.shape, b.shape):
        return
    if np.any(magnitude(b) <= _radius(b)):
        raise Undefined("integer division by zero")
    least = limits(a.dtype)[0]
    if least < 0:
        may_be_least = np.where(a.radii > 0, a.value - a.radii <= least, a.value == least)
        if np.any(may_be_least & (np.abs(b.value.astype(FLOAT64) + 1) <= _radius(b))):
            raise Undefined("integer division of the least value by -1")


def _integer_div(a: Tensor, b: Tensor) -> Tensor:
    check_divisor(a, b)
    value = (a.value - np.fmod(a.value, b.value)) // b.value
    return Tensor(value, a.dtype).opened(_radius(a) + _radius(b) > 0)


def negate(x: Tensor) -> Tensor:
    return Tensor(-x.value, x.dtype, x.radius) if x.is_float else sub(0, x)


def absolute(x: Tensor) -> Tensor:
    if x.is_float:
        return Tensor(np.abs(x.value), x.dtype, x.radius)
    least = limits(x.dtype)[0]
    wraps = least < 0 and np.where(x.radii > 0, x.value - x.radii <= least, x.value == least)
    return Tensor(np.abs(x.value), x.dtype, x.radius).opened(wraps)


def extreme(*operands: Tensor, greatest: bool) -> Tensor:
    """Elementwise. Where an operand is NaN, it is NaN or the extreme of the others."""
    function, ignoring = _EXTREMES[greatest]
    values, dtype = [operand.value for operand in operands], operands[0].dtype
    exact = all(operand.radius is None for operand in operands)
    radius = None if exact else reduce(np.maximum, map(_radius, operands))
    result = Tensor(reduce(function, values), dtype, radius)
    if not result.is_float:
        return result
    # The greater of two bounds either extreme, and is infinite if an operand may be NaN.
    result = with_ceiling(result, lambda *ends: reduce(np.maximum, ends), *operands)
    met = np.isnan(result.value)
    return result.or_else(met, Tensor(reduce(ignoring, values), dtype, radius)) if met.any() else result


def maximum(a: Operand, b: Operand) -> Tensor:
    return extreme(*_pair(a, b), greatest=True)


def minimum(a: Operand, b: Operand) -> Tensor:
    return extreme(*_pair(a, b), greatest=False)


def _extreme_along(x: Tensor, axis: Axes, keepdims: bool, greatest: bool) -> Tensor:
    function, ignoring = _EXTREMES[greatest]
    initial = ((-np.inf, np.inf) if x.is_float else limits(x.dtype))[not greatest]
    radius = None if x.radius is None else x.radius.max(axis, keepdims=keepdims, initial=0.0)
    result = Tensor(function.reduce(x.value, axis, keepdims=keepdims, initial=initial), x.dtype, radius)
    if not x.is_float or not (met := np.isnan(result.value)).any():
        return result
    rest = ignoring.reduce(x.value, axis, keepdims=keepdims, initial=initial)
    # Where nothing else is left, a kernel returns what it started from, which may be the type's last finite number.
    end = np.where(rest == initial, np.copysign(precision(x.dtype).largest, initial), rest)
    return result.or_else(met, Tensor(rest, x.dtype, radius), Tensor(end, x.dtype))


def largest(x: Tensor, axis: Axes, keepdims: bool = False) -> Tensor:
    """The maximum along axes, and the type's least value over nothing. A NaN may be passed on or ignored."""
    return _extreme_along(x, axis, keepdims, True)


def smallest(x: Tensor, axis: Axes, keepdims: bool = False) -> Tensor:
    return _extreme_along(x, axis, keepdims, False)


def where(mask: Any, first: Operand, second: Operand) -> Tensor:
    """Chooses by a mask that is not in doubt."""
    return combined(lambda a, b: np.where(mask, a, b), *_pair(first, second))


def _accumulated(value: Any, size: Any, radius: Any, terms: int, steps: Any, dtype: DType) -> Tensor:
    """A sum of `terms` numbers whose roundings come to `steps`. The magnitudes of the finite ones add up to `size`."""
    if dtype not in FLOATS:
        # The margin covers the rounding of `size`, which cannot tell 2^63 - 1 from 2^63.
        certain = size + radius < limits(dtype)[1] * (1 - 1e-12) + 1
        return Tensor(value, dtype, radius if np.any(radius) else None).opened(~certain)
    eps, underflow, greatest = precision(accumulator(dtype))
    radius = radius + (size + radius) * ((steps + 1) * eps / 2) + terms * underflow
    return rounded(value, np.where(size < greatest, radius, np.inf), dtype)


def finite_magnitude(x: Tensor) -> Array:
    size = magnitude(x)
    return size if size.max(initial=0.0) < np.inf else np.where(np.isfinite(size), size, 0.0)


def total(x: Tensor, axis: Axes, keepdims: bool = False) -> Tensor:
    value = x.value.sum(axis, keepdims=keepdims, dtype=x.value.dtype)
    radius = 0.0 if x.radius is None else x.radius.sum(axis, keepdims=keepdims)
    if skips_radii():
        return Tensor(value, x.dtype)
    terms = x.size // max(np.size(value), 1)
    axes = range(x.rank) if axis is None else (axis,) if isinstance(axis, int) else axis
    steps = summation.steps(x.value, axes, x.dtype)
    steps = steps.reshape(np.shape(value)) if np.ndim(steps) else steps
    return _accumulated(value, finite_magnitude(x).sum(axis, keepdims=keepdims), radius, terms, steps, x.dtype)


def mean(x: Tensor, axis: Axes, keepdims: bool = False) -> Tensor:
    """Of floats. Open over nothing."""
    summed = total(convert(x, accumulator(x.dtype)), axis, keepdims)
    if x.size == 0:
        return Tensor(summed.value, x.dtype, np.inf)
    return convert(div(summed, x.size // summed.size), x.dtype)


def bilinear(product: Callable[[Array, Array], Any], a: Tensor, b: Tensor, terms: int, steps: Any = None) -> Tensor:
    """A result whose every element sums at most `terms` products of an element of a and one of b."""
    if skips_radii():
        return Tensor(product(a.value, b.value), a.dtype)
    size = product(finite_magnitude(a), finite_magnitude(b))
    radius = _product_radius(product, a, b)
    return _accumulated(product(a.value, b.value), size, radius, terms, terms if steps is None else steps, a.dtype)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    steps = summation.product_steps(np.atleast_2d(a.value), b.value if b.rank > 1 else b.value[:, None], a.dtype)
    if np.ndim(steps):
        steps = steps.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.rank == 1))
    return bilinear(np.matmul, a, b, a.shape[-1], steps)


def foldable(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a product with weights. An optimizer may fold a later scale into them, which rounds each term anew.

    That matters only in 16 bits, where sums are wider than their terms, and only to later nodes.
    """

    @wraps(kernel)
    def widened(*operands: Tensor | None, **attributes: Any) -> Tensor:
        y = kernel(*operands, **attributes)
        is_narrow = y.is_float and y.dtype != accumulator(y.dtype)
        if skips_radii() or not is_narrow or not any(x and x.given for x in operands[:2]):
            return y
        sizes = (x and Tensor(finite_magnitude(x), x.dtype) for x in operands)
        positive = {name: abs(value) if isinstance(value, float) else value for name, value in attributes.items()}
        result = Tensor(y.value, y.dtype, y.radii + kernel(*sizes, **positive).value * precision(y.dtype).eps / 2)
        result.final_radius = y.final_radius
        return result

    return widened


def spread(function: Callable[[Array], Any], x: Tensor, value: Array, turns: Sequence[float] = ()) -> Any:
    """How far `function` strays from `value` over x's intervals. It is monotone between its `turns`."""
    if x.radius is None:
        return 0.0
    low, high = x.value - x.radius, x.value + x.radius
    radius = np.zeros(x.shape)
    for point in (low, high, *(np.clip(turn, low, high) for turn in turns)):
        moved = function(point)
        same = (moved == value) | (np.isnan(moved) & np.isnan(value))
        radius = np.maximum(radius, np.where(same, 0.0, np.abs(moved - value)))
    return np.where(np.isfinite(x.radius) & np.isfinite(radius), radius, np.inf)


def pointwise(
    function: Callable[[Array], Any],
    x: Tensor,
    ulps: float = FUNCTION_ULPS,
    floor: Any = 0.0,
    turns: Sequence[float] = (),
    stored: Callable[..., Tensor] = approximated,
) -> Tensor:
    """A float function, computed to `ulps` of its result plus `floor` ULP of 1, in float32 or wider, then stored."""
    value = function(x.value)
    if skips_radii():
        return Tensor(value, x.dtype)
    eps = precision(accumulator(x.dtype)).eps
    own = (np.where(np.isfinite(value), np.abs(value), 0.0) * ulps + floor) * eps
    return stored(value, spread(function, x, value, turns) + own, x.dtype, 1.0, (x,))


def stepped(function: Callable[[Array], Any], x: Tensor) -> Tensor:
    """A monotone float function that needs no rounding, such as Floor: exact unless an interval holds a step."""
    value = function(x.value)
    return Tensor(value, x.dtype, None if x.radius is None else spread(function, x, value))


def exp(x: Tensor) -> Tensor:
    # Computed as a power of two, the argument is rounded first, and that error grows with its size.
    growth = np.minimum(np.where(np.isfinite(x.value), np.abs(x.value), 0.0), 750.0)
    value = np.exp(x.value)
    return pointwise(np.exp, x, floor=np.where(np.isfinite(value), value, 0.0) * growth)


def log(x: Tensor) -> Tensor:
    return pointwise(np.log, x, floor=2.0)


def sqrt(x: Tensor) -> Tensor:
    return pointwise(np.sqrt, x, 2.0, stored=rounded)


def root(x: Tensor) -> Tensor:
    """The square root of something that cannot be negative, such as a sum of squares, whatever its radius."""
    return pointwise(lambda value: np.sqrt(np.maximum(value, 0.0)), x, 2.0, stored=rounded)


def tanh(x: Tensor) -> Tensor:
    return pointwise(np.tanh, x, floor=4.0)


def sigmoid(x: Tensor) -> Tensor:
    return pointwise(lambda value: 1 / (1 + np.exp(-value)), x, floor=4.0)


def masked(x: Tensor, axis: int) -> Tensor:
    """Logits, with -inf for each open one that is surely too far below another to have any weight."""
    if x.ceiling is None:
        return x
    settled = x.radii < np.inf
    peak = np.where(settled, x.value - x.radii, -np.inf).max(axis, keepdims=True, initial=-np.inf)
    return where(~settled & (x.ceiling < peak - _VANISHING), -np.inf, x)


def softmax(x: Tensor, axis: int) -> Tensor:
    """Along one axis. A row that holds NaN or +inf, or only -inf, is open."""
    eps = precision(accumulator(x.dtype)).eps
    peak = x.value.max(axis, keepdims=True, initial=-np.inf)
    shifted = x.value - peak
    weights = np.exp(shifted)
    value = weights / weights.sum(axis, keepdims=True)
    if skips_radii():
        return Tensor(value, x.dtype)
    # Each logit errs by its radius and by the rounding of its distance from the peak, before and inside exp.
    slack = _radius(x) + np.where(np.isfinite(shifted), -shifted, 0.0) * (2 * eps)
    least, most = np.exp(shifted - slack), np.exp(shifted + slack)
    high = most / (most + np.maximum(least.sum(axis, keepdims=True) - least, 0.0))
    low = least / (least + np.maximum(most.sum(axis, keepdims=True) - most, 0.0))
    own = high * ((2 * FUNCTION_ULPS + summation.steps(weights, [axis], x.dtype) / 2 + DIVISION_ULPS) * eps)
    radius = np.maximum(high - value, value - low) + own + eps * eps
    settled = np.isfinite(peak) & np.isfinite(radius).all(axis, keepdims=True)
    return approximated(value, np.where(settled, radius, np.inf), x.dtype)

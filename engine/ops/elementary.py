"""Elementary functions, rounding, powers, and the elementwise Sum, Mean and Clip."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import broadcast, check_shape, common_shape, same_shape
from ..ir import dims
from ..ir.dims import Shape
from ..ir.dtypes import FLOAT32, FLOAT64, UINT64, Array, accumulator, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import operator
from .casts import truncated


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, np.ravel(x).tolist()), FLOAT64, np.size(x)).reshape(np.shape(x))


def _unary(op: str, kernel: Callable[[Tensor], Tensor], **parts: Any) -> None:
    operator(op, same_shape, **parts)(kernel)


def _finite(value: Array) -> Array:
    return np.where(np.isfinite(value), np.abs(value), 0.0)


def _perturbed(x: Tensor) -> Tensor:
    """An argument with the error of one more rounding, as range reduction brings."""
    return Tensor(x.value, x.dtype, x.radii + _finite(x.value) * precision(accumulator(x.dtype)).eps)


def _wave(function: Callable[[Array], Any], x: Tensor) -> Tensor:
    """Sine or cosine, whose slope is at most 1."""
    own = bounds.pointwise(function, Tensor(x.value, x.dtype))
    drift = np.where(np.isfinite(x.radii), np.minimum(_perturbed(x).radii, 2.0), np.inf)
    return Tensor(own.value, x.dtype, own.radii + drift * (1 + precision(x.dtype).eps))


def tan(x: Tensor) -> Tensor:
    x = _perturbed(x)
    holds_pole = (x.radii > 1) | (np.cos(x.value - x.radii) * np.cos(x.value + x.radii) <= 0)
    return bounds.pointwise(np.tan, x).opened(holds_pole)


def erf(x: Tensor) -> Tensor:
    if x.is_float:
        return bounds.pointwise(_erf, x, floor=4.0)
    # Opset 9 takes integers, and does not say how the result becomes one.
    return Tensor(np.trunc(_erf(x.value)), x.dtype, np.where(x.radii == 0, x.value != 0, np.inf))


def sign(x: Tensor) -> Tensor:
    if x.is_float:
        return bounds.stepped(np.sign, x).or_else(np.isnan(x.value) & (x.radii < np.inf), 0.0)
    return Tensor(np.sign(x.value), x.dtype).opened((x.radii > 0) & (bounds.magnitude(x) <= x.radii))


_unary("Acos", lambda x: bounds.pointwise(np.arccos, x, floor=2.0, turns=(0.0,)))
_unary("Acosh", lambda x: bounds.pointwise(np.arccosh, x, floor=2.0))
_unary("Asin", lambda x: bounds.pointwise(np.arcsin, x, floor=2.0, turns=(0.0,)))
_unary("Asinh", lambda x: bounds.pointwise(np.arcsinh, x, floor=2.0))
_unary("Atan", lambda x: bounds.pointwise(np.arctan, x, floor=2.0))
_unary("Atanh", lambda x: bounds.pointwise(np.arctanh, x, floor=2.0, turns=(0.0,)))
_unary("Ceil", lambda x: bounds.stepped(np.ceil, x))
_unary("Cos", lambda x: _wave(np.cos, x))
_unary("Cosh", lambda x: bounds.pointwise(np.cosh, _perturbed(x), turns=(0.0,)))
_unary("Erf", erf)
_unary("Exp", bounds.exp)
_unary("Expm1", lambda x: bounds.pointwise(np.expm1, _perturbed(x)))
_unary("Floor", lambda x: bounds.stepped(np.floor, x))
_unary("Log", bounds.log)
_unary("Log1p", lambda x: bounds.pointwise(np.log1p, x))
_unary("Reciprocal", lambda x: bounds.div(1.0, x))
_unary("Round", lambda x: bounds.stepped(np.rint, x))
_unary("Sign", sign, content=lambda x: dims.maximum(dims.minimum(x, 1), -1))
_unary("Sin", lambda x: _wave(np.sin, x))
_unary("Sinh", lambda x: bounds.pointwise(np.sinh, _perturbed(x), floor=2.0))
_unary("Sqrt", bounds.sqrt)
_unary("Tan", tan)
_unary("Tanh", bounds.tanh)


def _float_power(x: Tensor, y: Tensor) -> Tensor:
    base, exponent = x.value, y.value.astype(FLOAT64)
    value = np.power(base, exponent)
    radius: Any = 0.0
    if not (x.is_exact and y.is_exact):
        low, high = base - x.radii, base + x.radii
        for corner in product((low, high, np.clip(0.0, low, high)), (exponent - y.radii, exponent + y.radii)):
            moved = np.power(*corner)
            same = (moved == value) | (np.isnan(moved) & np.isnan(value))
            radius = np.maximum(radius, np.where(same, 0.0, np.abs(moved - value)))
        # A negative base gives a number at whole exponents and NaN between them.
        settled = np.isfinite(radius) & np.isfinite(x.radii + y.radii) & ~((low < 0) & (y.radii > 0))
        radius = np.where(settled, radius, np.inf)
    # As exp(y·log(x)), the error grows with the size of that product.
    ulps = bounds.FUNCTION_ULPS + 2 * _finite(np.log(np.abs(value)))
    own = _finite(value) * precision(accumulator(x.dtype)).eps * ulps
    result = bounds.approximated(value, radius + own, x.dtype, 2.0, (x, y))
    parity_lost = (base < 0) & (np.abs(exponent) > 2**24) & np.isfinite(exponent)
    zero_sign_matters = (base == 0) & (exponent < 0) & (not x.given)
    # IEEE's pow gives a number here, and the sqrt that optimizers put in its place NaN.
    root_of_minus_infinity = np.isneginf(base) & (exponent != np.rint(exponent))
    return result.opened(parity_lost | zero_sign_matters | root_of_minus_infinity)


def _integer_power(x: Tensor, y: Tensor) -> Tensor:
    if np.any((bounds.magnitude(x) <= x.radii) & (y.value.astype(FLOAT64) < y.radii)):
        raise Undefined("integer zero to a negative power")
    if y.is_float:
        real = Tensor(x.value, FLOAT64 if y.dtype == FLOAT64 else FLOAT32, x.radius)
        return truncated(_float_power(real, y), x.dtype)
    estimate = np.power(x.value.astype(FLOAT64), y.value.astype(FLOAT64))
    value = np.power(x.value.astype(UINT64), np.maximum(y.value, 0).astype(UINT64)).astype(x.dtype)
    overflows = np.abs(estimate) >= limits(x.dtype)[1] * (1 - 1e-12)
    return Tensor(value, x.dtype).opened(overflows | (y.value < 0) | (x.radii + y.radii != 0))


@operator("Pow", broadcast, since=7)
def power(x: Tensor, y: Tensor) -> Tensor:
    return _float_power(x, y) if x.is_float else _integer_power(x, y)


@operator("Sum", common_shape)
@operator("Sum", broadcast, since=8)
def summed(*operands: Tensor) -> Tensor:
    """In any order, rounding after each addition."""
    if len(operands) == 1:
        return operands[0]
    dtype = operands[0].dtype
    eps, _, largest = precision(dtype)
    value, size = sum(each.value for each in operands), sum(_finite(each.value) for each in operands)
    radius: Any = sum(each.radii for each in operands)
    radius = radius + (size + radius) * (eps * (len(operands) - 1) / 2)
    return bounds.rounded(value, np.where(size + radius < largest, radius, np.inf), dtype, 0.51)


@operator("Mean", common_shape)
@operator("Mean", broadcast, since=8)
def mean(*operands: Tensor) -> Tensor:
    return bounds.div(summed(*operands), len(operands))


def _clipped(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    result = x if low is None else bounds.maximum(x, low)
    result = result if high is None else bounds.minimum(result, high)
    if not x.is_float:
        return result
    if x.radius is not None:
        # Well outside the interval, the input's radius no longer matters.
        for limit, side in ((low, -1), (high, 1)):
            if limit is not None:
                beyond = (side * (x.value - limit.value) > x.radius + limit.radii) & np.isfinite(result.radii)
                limits_only = max(float(each.radii) for each in (low, high) if each is not None)
                result = Tensor(result.value, x.dtype, np.where(beyond, limits_only, result.radii))
    # The text clips an infinity to the type's greatest number by default, while the function body lets it through.
    unlimited = (np.isneginf(result.value) & (low is None)) | (np.isposinf(result.value) & (high is None))
    # So an earlier overflow, which as an output must be infinite, is open too once it has passed through here.
    result = result.opened(np.isnan(x.value) | unlimited | np.isinf(result.radii))
    several = (np.isnan(result.value) | unlimited) & (x.radii < np.inf)
    return result.or_else(several, *_other_clips(x, low, high)) if several.any() else result


def _other_clips(x: Tensor, low: Tensor | None, high: Tensor | None) -> Iterator[Tensor]:
    """Each of the two steps may pass a NaN on or ignore it, and a missing bound is infinite or the last number."""
    radius = sum(each.radii for each in (x, low, high) if each is not None)
    ends = (np.inf, precision(x.dtype).largest)
    for end, raised, lowered in product(ends, (np.maximum, np.fmax), (np.minimum, np.fmin)):
        least, most = -end if low is None else low.value, end if high is None else high.value
        value = lowered(raised(x.value, least), most)
        yield Tensor(value, x.dtype, radius)
        # The order of the steps shows only on NaN, unless the bounds cross.
        yield Tensor(np.where(least > most, value, raised(lowered(x.value, most), least)), x.dtype, radius)


def clip_by_attributes_shape(x: TensorType, *, min: float, max: float) -> Shape:
    require(min <= max, f"min is {min}, which is above max, {max}")
    return x.shape


@operator("Clip", clip_by_attributes_shape, since=6)
def clip_by_attributes(x: Tensor, *, min: float, max: float) -> Tensor:
    default = precision(FLOAT32).largest
    low, high = (None if abs(limit) == default else bounds.scalar(limit, x.dtype) for limit in (min, max))
    return _clipped(x, low, high).opened(((x.value < min) & (low is None)) | ((x.value > max) & (high is None)))


def clip_shape(x: TensorType, low: TensorType | None = None, high: TensorType | None = None) -> Shape:
    check_shape(low, (), "min")
    check_shape(high, (), "max")
    return x.shape


@operator("Clip", clip_shape, since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None, *, version: int) -> Tensor:
    if version < 13 and low is not None and high is not None and low.value > high.value:
        raise Undefined("min is above max, which has a meaning only from opset 13")
    return _clipped(x, low, high)


note("Sign Floor Ceil Round", is_step=True)
note("Sum Mean", kin="variadic")
note("Sinh Cosh", kin="hyperbolic")
note("Pow", sort="arithmetic", hazard=hazards.long_integers)
note("Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan", sort="unary")
note("Sinh Cosh Tanh Asinh Acosh Atanh", sort="unary")

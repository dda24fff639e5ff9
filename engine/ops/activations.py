"""Activations. Each follows the specification's formula step by step, so that a 16-bit type may round at every step."""

import math

import numpy as np

from ..errors import require
from ..facts import note
from ..inference.rules import agree, check_broadcasts_to, check_shape, same_shape
from ..ir import dims
from ..ir.dims import Shape
from ..ir.dtypes import FLOAT32, DType, accumulator, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.bounds import add, div, mul, scalar, sub
from ..numerics.tensor import Tensor
from ..registry import operator
from .elementary import erf
from .logic import choose, compare


def _constant(number: float, dtype: DType) -> Tensor:
    """The function bodies hold their constants as float32, whatever the type of the data."""
    return Tensor(number, dtype, max(float(scalar(number, each).radii) for each in (dtype, FLOAT32)))


def _clamped(x: Tensor, low: float, high: float) -> Tensor:
    return bounds.stepped(lambda value: np.clip(value, low, high), x)


def _by_sign(x: Tensor, negative: Tensor, positive: Tensor) -> Tensor:
    return choose(compare(np.less, x, scalar(0, x.dtype)), negative, positive)


def _nan_or(result: Tensor, x: Tensor, *ignoring: float) -> Tensor:
    """A formula with max or min passes a NaN on, or gives one of the numbers that it was compared with."""
    met = np.isnan(x.value)
    return result.opened(met).or_else(met & (x.radii < np.inf), *ignoring)


def _or_limit(result: Tensor, x: Tensor, limit: Tensor | float = 0.0) -> Tensor:
    """Where the formula gives inf·0 or inf/inf, an implementation may return the limit instead of NaN."""
    met = np.isnan(result.value) & ~np.isnan(x.value)
    return result.opened(met).or_else(met & np.isinf(x.value) & (x.radii < np.inf), limit)


def _gated(x: Tensor, gate: Tensor, limit: Tensor | float = 0.0) -> Tensor:
    """x times a transcendental function of it. A library that has the whole curve may miss it by a step too."""
    result = mul(x, gate)
    if x.dtype.itemsize == 2:
        least, final = bounds.past_nearest(result.value, x.dtype), result.final_radius
        result = Tensor(result.value, x.dtype, np.maximum(result.radii, np.nan_to_num(least)))
        result.final_radius = None if final is None else np.maximum(final, np.nan_to_num(least))
    return _or_limit(result, x, limit)


@operator("Relu", same_shape, content=lambda x: dims.maximum(x, 0))
def relu(x: Tensor) -> Tensor:
    return _nan_or(_clamped(x, 0.0, np.inf), x, 0.0) if x.is_float else bounds.maximum(x, 0)


@operator("LeakyRelu", same_shape)
def leaky_relu(x: Tensor, *, alpha: float) -> Tensor:
    return _or_limit(_by_sign(x, mul(x, alpha), x), x)


def prelu_shape(x: TensorType, slope: TensorType) -> Shape:
    if slope.dims is not None:
        check_broadcasts_to(slope.dims, x.shape, "slope")
    return x.shape


@operator("PRelu", prelu_shape, since=7)
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    result = _by_sign(x, mul(x, slope), x)
    # Implementations differ in the branch that takes zero, which shows only with a slope that is not finite.
    return result.opened((x.value == 0) & ~np.isfinite(slope.value + slope.radii)) if x.is_float else result


def _holds(relation: np.ufunc, x: Tensor, threshold: float) -> Tensor:
    """However the threshold is rounded, it does not hold for NaN."""
    condition = compare(relation, x, scalar(threshold, x.dtype))
    return bounds.where(np.isnan(x.value) & (x.radii < np.inf), False, condition)


@operator("ThresholdedRelu", same_shape)
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return choose(_holds(np.greater, x, alpha), x, scalar(0, x.dtype))


@operator("Elu", same_shape)
def elu(x: Tensor, *, alpha: float) -> Tensor:
    return _by_sign(x, mul(sub(bounds.exp(x), 1.0), alpha), x)


@operator("Selu", same_shape)
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    negative = sub(mul(bounds.exp(x), alpha), alpha)
    return mul(choose(compare(np.greater, x, scalar(0, x.dtype)), x, negative), gamma)


def celu_shape(x: TensorType, *, alpha: float) -> Shape:
    require(alpha != 0, "alpha is 0, but the formula divides by it")
    return x.shape


@operator("Celu", celu_shape)
def celu(x: Tensor, *, alpha: float) -> Tensor:
    scaled = div(x, alpha)
    # The function body scales the positive branch down and up again.
    return _nan_or(mul(_by_sign(x, sub(bounds.exp(scaled), 1.0), scaled), alpha), x, 0.0)


@operator("HardSigmoid", same_shape)
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    result = _clamped(add(mul(x, alpha), beta), 0.0, 1.0)
    return _nan_or(result, result, 0.0, 1.0)


@operator("HardSwish", same_shape)
def hard_swish(x: Tensor) -> Tensor:
    gate = _clamped(add(mul(x, _constant(1 / 6, x.dtype)), 0.5), 0.0, 1.0)
    return _or_limit(mul(x, gate), x)


operator("Sigmoid", same_shape)(bounds.sigmoid)


def _softplus(x: Tensor) -> Tensor:
    # Adding 1 to exp(x) costs an ULP of 1 in the type of the data.
    floor = 4.0 + precision(x.dtype).eps / precision(accumulator(x.dtype)).eps
    return bounds.pointwise(lambda value: np.logaddexp(value, 0.0), x, floor=floor)


@operator("Softplus", same_shape)
def softplus(x: Tensor) -> Tensor:
    overflows = np.isfinite(x.value) & (x.value + x.radii > math.log(precision(x.dtype).largest) - 0.01)
    return _softplus(x).opened(overflows)


@operator("Softsign", same_shape)
def softsign(x: Tensor) -> Tensor:
    return _or_limit(div(x, add(bounds.absolute(x), 1.0)), x, Tensor(np.sign(x.value), x.dtype))


@operator("Mish", same_shape)
def mish(x: Tensor) -> Tensor:
    return _gated(x, bounds.tanh(_softplus(x)))


@operator("Swish", same_shape)
def swish(x: Tensor, *, alpha: float) -> Tensor:
    return _gated(x, bounds.sigmoid(mul(x, alpha)), 0.0 if alpha else x)


def _check_approximation(approximate: str) -> None:
    require(approximate in ("none", "tanh"), f"approximate is {approximate!r}, but must be none or tanh")


def gelu_shape(x: TensorType, *, approximate: str) -> Shape:
    _check_approximation(approximate)
    return x.shape


@operator("Gelu", gelu_shape)
def gelu(x: Tensor, *, approximate: str) -> Tensor:
    # Beyond ±10 either curve is ±1 to the last bit, even if the cube overflows.
    inner = _clamped(x, -10.0, 10.0)
    if approximate == "tanh":
        cubic = mul(mul(mul(inner, inner), inner), _constant(0.044715, x.dtype))
        curve = bounds.tanh(mul(add(inner, cubic), _constant(math.sqrt(2 / math.pi), x.dtype)))
    else:
        curve = erf(div(inner, _constant(math.sqrt(2), x.dtype)))
    # The formula may double x before it halves the product.
    overflows = np.isfinite(x.value) & (x.value + x.radii > precision(x.dtype).largest / 2)
    return _gated(x, mul(add(curve, 1.0), 0.5)).opened(overflows)


def gated_shape(a: TensorType, b: TensorType, *, approximate: str = "none") -> Shape:
    _check_approximation(approximate)
    if a.dims is None or b.dims is None:
        return (b if a.dims is None else a).shape
    check_shape(b, a.dims, "B")
    return tuple(agree(one, other, "A and B") for one, other in zip(a.dims, b.dims))


@operator("GeGLU", gated_shape)
def geglu(a: Tensor, b: Tensor, *, approximate: str) -> Tensor:
    gate, linear = (bounds.convert(each, accumulator(a.dtype)) for each in (a, b))
    return bounds.convert(mul(gelu(gate, approximate=approximate), linear), a.dtype)


@operator("SwiGLU", gated_shape)
def swiglu(a: Tensor, b: Tensor, *, alpha: float) -> Tensor:
    return mul(swish(a, alpha=alpha), b)


def _integer_shrink(x: Tensor, lambd: float, bias: float) -> Tensor:
    """The function body truncates both attributes first, while the text computes with their fractions."""
    step, real = math.trunc(bias), x.value.astype(float)
    if abs(step) > limits(x.dtype)[1] or (lambd < 0 and lambd % 1):
        return x.opened(True)
    raised, lowered = (operation(x, abs(step)) for operation in ((add, sub) if step >= 0 else (sub, add)))
    result = bounds.where(real < -lambd, raised, bounds.where(real > lambd, lowered, 0))
    result = result.opened(x.radii != 0)
    return result if step == bias else add(result, Tensor(0, x.dtype, 1.0))


@operator("Shrink", same_shape)
def shrink(x: Tensor, *, lambd: float, bias: float) -> Tensor:
    if not x.is_float:
        return _integer_shrink(x, lambd, bias)
    above = choose(_holds(np.greater, x, lambd), sub(x, bias), scalar(0, x.dtype))
    return choose(_holds(np.less, x, -lambd), add(x, bias), above)


note("Relu Sigmoid Softplus Softsign HardSigmoid HardSwish Mish Gelu Swish", sort="unary")
note("Elu Selu Celu LeakyRelu ThresholdedRelu Shrink", sort="unary")

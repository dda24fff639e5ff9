"""Comparisons, boolean and bitwise operators, and Where."""

import numpy as np

from ...engine.ir.dtypes import BOOL, FLOATS, INTEGERS, Array
from ..builder import Ref
from ..contents import contents, fitted
from ..nodes import Builder, generator
from .arithmetic import binary, unary

generator("And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor")(binary)
generator("Not", "BitwiseNot")(unary)


def _neighbours(values: Array) -> Array:
    """Values that differ in their last bit alone, which a comparison in a narrower type would miss."""
    return np.asarray(values.view(f"u{values.itemsize}") ^ 1).view(values.dtype)


def rival(g: Builder, a: Ref) -> Ref:
    """A second operand that often ties with the first, or nearly does."""
    other = contents(g, a.dtype, g.broadcastable(a.shape))
    if a.tensor.size and a.tensor.is_exact and g.chance(0.6):
        rng, own = g.rng(), a.tensor.plain()
        echo = own if other.shape == a.shape else own.ravel()[rng.integers(0, own.size, other.shape)]
        echo = np.asarray(echo, a.dtype)
        if a.dtype in FLOATS | INTEGERS and g.chance(0.3):
            echo = np.where(rng.random(other.shape) < 0.5, _neighbours(echo), echo)
        return g.given(np.where(rng.random(other.shape) < 0.6, echo, other).astype(a.dtype))
    return g.tensor(a.dtype, other.shape)


@generator("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
def comparison(g: Builder) -> None:
    a = g.operand()
    g.emit(*g.permutation([a, rival(g, a)]))


@generator("Where")
def where(g: Builder) -> None:
    if g.chance(0.3):
        condition = g.operand(parameter="B")
        first = g.tensor(g.dtype("T"), g.broadcastable(condition.shape))
    else:
        first = g.operand(parameter="T")
        condition = g.tensor(BOOL, g.broadcastable(first.shape))
    second = g.tensor(first.dtype, g.broadcastable(np.broadcast_shapes(condition.shape, first.shape)))
    g.emit(condition, *g.permutation([first, second]))


@generator("BitShift")
def bit_shift(g: Builder) -> None:
    x = g.operand()
    width = 8 * x.dtype.itemsize
    low, high = g.choice(((0, 4), (0, width), (-2, width + 3) if g.version >= 28 else (0, width)))
    amounts = fitted(np.asarray(g.rng().integers(low, high, g.broadcastable(x.shape))), x.dtype)
    g.emit(x, g.given(amounts), direction=g.choice(("LEFT", "RIGHT")))


@generator("IsNaN", "IsInf")
def classify(g: Builder) -> None:
    x = g.operand(need=g.choice(("any", "large", "large", "large")))
    negative, positive = (g.flag(), g.flag()) if g.op == "IsInf" else (None, None)
    g.emit(x, detect_negative=negative, detect_positive=positive)

"""Broadcasting arithmetic."""

import numpy as np

from ...engine.ir.dtypes import FLOATS, Array, limits
from ..builder import Ref
from ..contents import Need, contents
from ..nodes import Builder, generator


@generator("Neg", "Abs")
def unary(g: Builder) -> None:
    g.emit(g.operand())


@generator("Add", "Sub", "Mul")
def binary(g: Builder) -> None:
    a = g.operand()
    g.emit(*g.permutation([a, g.tensor(a.dtype, g.broadcastable(a.shape))]))


@generator("Max", "Min")
def variadic(g: Builder) -> None:
    first = g.operand()
    operands, shape = [first], first.shape
    for _ in range(g.choice((1, 1, 0, 2, 3))):
        operands.append(g.tensor(first.dtype, g.broadcastable(shape) if g.version >= 8 else shape))
        shape = np.broadcast_shapes(shape, operands[-1].shape)
    g.emit(*g.permutation(operands))


def without_traps(dividend: Array, divisor: Array) -> Array:
    """The divisor, less the values for which integer division is undefined."""
    least = limits(divisor.dtype)[0]
    trapping = (divisor == 0) | (least < 0 and np.any(dividend == least) and divisor == -1)
    return np.where(trapping, 3, divisor).astype(divisor.dtype)


def divisor(g: Builder, a: Ref) -> Ref:
    shape = g.broadcastable(a.shape)
    need: Need = g.choice(("nonzero", "any"))
    if a.dtype in FLOATS:
        return g.tensor(a.dtype, shape, need)
    return g.given(without_traps(a.tensor.value, contents(g, a.dtype, shape, need)))


@generator("Div")
def div(g: Builder) -> None:
    a = g.operand()
    g.emit(a, divisor(g, a))


@generator("Mod")
def mod(g: Builder) -> None:
    a = g.operand()
    g.emit(a, divisor(g, a), fmod=1 if a.dtype in FLOATS and g.version < 28 else g.flag())

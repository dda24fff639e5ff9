"""Elementary functions, rounding, powers, and the elementwise Sum, Mean and Clip."""

import numpy as np

from ...engine.ir.dtypes import FLOATS, Array, DType
from ..contents import Need, contents, fitted
from ..nodes import Builder, generator
from .arithmetic import unary, variadic

generator("Asinh", "Atan", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "Reciprocal", "Round")(unary)
generator("Sign", "Sin", "Sinh", "Tan", "Tanh")(unary)
generator("Sum", "Mean")(variadic)


@generator("Acos", "Asin", "Atanh")
def within_one(g: Builder) -> None:
    g.emit(g.operand(need=g.choice(("unit", "unit", "any"))))


@generator("Acosh", "Log", "Sqrt")
def of_positives(g: Builder) -> None:
    g.emit(g.operand(need=g.choice(("positive", "any"))))


@generator("Expm1", "Log1p")
def near_zero(g: Builder) -> None:
    if g.nodes or not g.chance(0.3):
        g.emit(g.operand())
    else:
        rng, shape = g.rng(), g.shape()
        g.emit(g.given(fitted(np.asarray(rng.standard_normal(shape) * 10 ** rng.uniform(-12, 0, shape)), g.dtype())))


def _exponents(g: Builder, dtype: DType, shape: tuple[int, ...], signed: bool) -> Array:
    if g.chance(0.4):
        # One number for the whole tensor is what kernels have fast paths for.
        number = g.choice((2.0, 3.0, 0.5, 1.0, 0.0, -1.0, -0.5, -2.0, 4.0))
        values = fitted(np.full(g.choice(((), (1,), shape)), number), dtype)
    else:
        need: Need = g.choice(("moderate", "moderate", "positive", "any" if signed else "moderate"))
        values = contents(g, dtype, shape, need)
    return values if signed else np.asarray(np.abs(values))


@generator("Pow")
def power(g: Builder) -> None:
    x = g.operand(need=g.choice(("moderate", "positive", "any")))
    dtype = g.dtype("T1") if "T1" in g.signature.types and g.chance() else x.dtype
    g.emit(x, g.given(_exponents(g, dtype, g.broadcastable(x.shape), x.dtype in FLOATS)))


@generator("Clip")
def clip(g: Builder) -> None:
    x = g.operand()
    values = contents(g, x.dtype, (2,), "finite" if g.version < 13 else "any")
    if g.version < 13 or not g.chance(0.15):
        values = values[np.argsort(values.astype(float))]
    limits = [None if g.chance(0.25) else value for value in values]
    g.emit(x, min=limits[0], max=limits[1])

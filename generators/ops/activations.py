"""Activations."""

from ...engine.ir.dtypes import FLOATS
from ..contents import Need
from ..nodes import Builder, generator
from .arithmetic import unary

generator("HardSwish", "Mish", "Relu", "Sigmoid", "Softplus", "Softsign")(unary)


def coefficient(g: Builder, *, zero: bool = True) -> float | None:
    """Unset, a usual value, or one that breaks shortcuts such as max(x, alpha·x): above 1, negative or zero."""
    return g.maybe(1.0, 0.5, 2.0, 0.1, 1.702, -0.75, 0.0 if zero else 3.0)


def _approximation(g: Builder) -> str | None:
    return g.maybe("none", "tanh", "tanh")


@generator("Celu", "Elu", "LeakyRelu", "Swish", "ThresholdedRelu")
def with_alpha(g: Builder) -> None:
    g.emit(g.operand(), alpha=coefficient(g, zero=g.op != "Celu"))


@generator("HardSigmoid")
def hard_sigmoid(g: Builder) -> None:
    g.emit(g.operand(), alpha=coefficient(g), beta=coefficient(g))


@generator("Selu")
def selu(g: Builder) -> None:
    g.emit(g.operand(), alpha=coefficient(g), gamma=coefficient(g))


@generator("Gelu")
def gelu(g: Builder) -> None:
    g.emit(g.operand(), approximate=_approximation(g))


@generator("GeGLU", "SwiGLU")
def gated(g: Builder) -> None:
    a = g.operand()
    attributes = {"approximate": _approximation(g)} if g.op == "GeGLU" else {"alpha": coefficient(g)}
    g.emit(*g.permutation([a, g.tensor(a.dtype, a.shape)]), **attributes)


@generator("PRelu")
def prelu(g: Builder) -> None:
    x = g.operand()
    need: Need = g.choice(("moderate", "moderate", "any"))
    g.emit(x, g.tensor(x.dtype, g.stretchable(x.shape), need))


@generator("Shrink")
def shrink(g: Builder) -> None:
    x = g.operand()
    g.emit(x, lambd=g.maybe(1.0, 0.0, 1.5, 3.0, -1.0), bias=g.maybe(1.0, 2.0, -1.0, 0.5 if x.dtype in FLOATS else 3.0))

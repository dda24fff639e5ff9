"""Activations spelled out, and chains of elementwise operators."""

import math

import numpy as np

from ...engine.ir.dtypes import BOOL
from ..builder import Ref
from ..ops.activations import coefficient
from .idiom import Idiom, template

ACTIVATIONS = "Relu|Clip|LeakyRelu|Sigmoid|Tanh|HardSigmoid|Elu|Selu|Softplus|Softsign|ThresholdedRelu|HardSwish|Gelu"


def activation(p: Idiom, x: Ref, ops: str = ACTIVATIONS) -> Ref:
    g = p.g
    op = p.pick(ops) if p.includes(ops.removeprefix("Relu|"), 0.7) else p.pick(ops.partition("|")[0])
    if op == "Clip":
        low, high = g.choice(((0.0, 6.0), (-1.0, 1.0), (0.5, 2.0), (-3.0, -0.5), (2.5, 1.0), (-np.inf, 0.0)))
        return p.add(op, x, min=None if g.chance(0.2) else low, max=None if g.chance(0.2) else high)
    if op in ("Min", "Max"):
        return p.add(op, x, g.choice((0.0, 1.0, -1.0, 6.0, 0.5)))
    names = [name for name in ("alpha", "beta", "gamma") if name in g.signature_of(op).attributes]
    return p.add(op, x, **{name: coefficient(g) for name in names})


def biased(p: Idiom, x: Ref, probability: float = 0.5) -> Ref:
    return p.add("Add", x, p.weights(x.shape[-1:])) if p.g.chance(probability) else x


def _halved_product(p: Idiom, x: Ref, curve: Ref) -> Ref:
    """0.5·x·(1 + curve), in one of the orders that exporters write."""
    gate, order = p.add("Add", curve, 1.0), p.g.integer(0, 2)
    if order == 0:
        return p.add("Mul", p.add("Mul", x, gate), 0.5)
    return p.add("Mul", p.add("Mul", x, 0.5), gate) if order == 1 else p.add("Mul", x, p.add("Mul", gate, 0.5))


@template("Add Div|Mul Erf Add Mul Mul", weight=2)
def gelu(p: Idiom) -> Ref:
    x = biased(p, p.input(), 0.4)
    scaled = p.add("Div", x, math.sqrt(2)) if p.includes("Div", 0.8) else p.add("Mul", x, math.sqrt(0.5))
    return _halved_product(p, x, p.add("Erf", scaled))


@template("Add Pow|Mul Mul Add Mul Mul Tanh Add Mul Mul", weight=2)
def tanh_gelu(p: Idiom) -> Ref:
    x = biased(p, p.input(), 0.3)
    if p.includes("Pow"):
        cubic = p.add("Add", x, p.add("Mul", p.add("Pow", x, 3.0), 0.044715))
        inner = p.add("Mul", cubic, math.sqrt(2 / math.pi))
    else:
        factor = p.add("Add", p.add("Mul", p.add("Mul", x, 0.044715), x), 1.0)
        inner = p.add("Mul", p.add("Mul", x, math.sqrt(2 / math.pi)), factor)
    return _halved_product(p, x, p.add("Tanh", inner))


@template("Add Gelu")
def bias_gelu(p: Idiom) -> Ref:
    return p.add("Gelu", biased(p, p.input(), 1.0), approximate=p.g.maybe("tanh"))


@template("Split Mul Sigmoid Mul Mul", weight=2)
def swish(p: Idiom) -> Ref:
    g, x = p.g, p.input()
    linear = p.fed(x.shape) if g.chance(0.4) else None
    if p.includes("Split", 0.15):
        x = p.input(least=1, shape=lambda rank: (*p.dims(rank - 1), 2 * g.dim()))
        x, linear = g.permutation(p.add_many("Split", 2, x, axis=-1, split=[x.shape[-1] // 2] * 2))
    gated = p.add("Mul", x, p.add("Sigmoid", p.add("Mul", x, g.choice((1.702, -1.0, 1.0))) if g.chance(0.4) else x))
    return gated if linear is None else p.add("Mul", gated, linear)


@template("Add Clip|HardSigmoid Mul Div")
def hard_swish(p: Idiom) -> Ref:
    x = p.input()
    if p.includes("HardSigmoid", 0.3) and not p.includes("Add|Clip|Div", 0.0):
        return p.add("Mul", p.add("HardSigmoid", x, alpha=1 / 6, beta=0.5), x)
    gate = p.add("Clip", p.add("Add", x, 3.0), min=0.0, max=6.0)
    return p.add("Div", p.add("Mul", gate, x) if p.includes("Mul", 0.6) else gate, 6.0)


@template("Softplus Tanh Mul")
def mish(p: Idiom) -> Ref:
    x = p.input()
    return p.add("Mul", x, p.add("Tanh", p.add("Softplus", x)))


@template("Greater|Less Mul Where")
def leaky_relu(p: Idiom) -> Ref:
    x, op = p.input(), p.pick("Greater|Less")
    branches = [x, p.add("Mul", x, 0.1)]
    return p.add("Where", p.add(op, x, 0.0), *(branches if op == "Greater" else branches[::-1]))


_CLAMPS = "Relu|Clip|Min|Max"


@template(f"{_CLAMPS} {_CLAMPS} {_CLAMPS}", weight=3, since=9)
def clamps(p: Idiom) -> Ref:
    x = p.input()
    for _ in range(p.g.choice((2, 2, 3))):
        x = activation(p, x, p.pick(_CLAMPS))
    return x


_ARITHMETIC = "Add|Mul|Sub|Div"


@template(f"{_ARITHMETIC} {_ARITHMETIC} {_ARITHMETIC}", weight=2)
def constant_arithmetic(p: Idiom) -> Ref:
    x, op = p.input(), p.pick(_ARITHMETIC)
    for _ in range(p.g.integer(2, 3)):
        x = p.add(op, x, p.weights(p.g.choice(((), x.shape[-1:])), "nonzero"))
        op = p.pick(_ARITHMETIC) if p.g.chance(0.3) else op
    return x


@template("Div|Reciprocal Mul", weight=2)
def reciprocal_product(p: Idiom) -> Ref:
    x = p.input(need="nonzero")
    inverse = p.add("Div", 1.0, x) if p.pick("Div|Div|Div|Reciprocal") == "Div" else p.add("Reciprocal", x)
    return p.add("Mul", *p.g.permutation([inverse, p.fed(x.shape)]))


@template("Not Not Where")
def negated_condition(p: Idiom) -> Ref:
    g, x = p.g, p.input()
    condition = p.add("Not", p.fed(g.stretchable(x.shape), dtype=BOOL))
    condition = p.add("Not", condition) if g.chance(0.2) else condition
    if g.chance(0.2):
        return p.add("Where", condition, p.fed(x.shape, dtype=BOOL), np.asarray(g.chance()))
    return p.add("Where", condition, x, p.either(x.shape))


_UNARY = "Neg|Abs|Ceil|Floor|Round|Sign|Reciprocal|Exp|Log|Sqrt"


@template(f"{_UNARY} {_UNARY}")
def repeated_or_inverted(p: Idiom) -> Ref:
    op = p.pick(_UNARY)
    inverse = {"Exp": "Log", "Log": "Exp", "Neg": "Abs", "Ceil": "Floor"}.get(op, op)
    return p.add(p.g.choice((op, inverse)), p.add(op, p.input()))


@template("Pow Sqrt")
def small_power(p: Idiom) -> Ref:
    y = p.add("Pow", p.input(), p.g.choice((2.0, 1.0, 0.5, 3.0, -1.0, 0.0)))
    return p.add("Sqrt", y) if p.includes("Sqrt", 0.3) else y


@template("Softmax Log")
def log_of_softmax(p: Idiom) -> Ref:
    x = p.input(least=1)
    return p.add("Log", p.add("Softmax", x, axis=p.g.maybe(p.g.axis(x.rank))))


_MONOTONE = "Exp|Sigmoid|Softmax|LogSoftmax|Log|Sqrt|Neg|Relu"


@template(f"{_MONOTONE} ArgMax|ArgMin")
def monotone_before_search(p: Idiom) -> Ref:
    g, op = p.g, p.pick(_MONOTONE)
    x = p.input(least=1, need="positive" if op in ("Log", "Sqrt") else "moderate")
    axis = g.axis(x.rank)
    y = p.add(op, x, axis=axis if "Softmax" in op else None)
    last = g.flag() if g.opset >= 12 else None
    return p.add(p.pick("ArgMax|ArgMin"), y, axis=axis, keepdims=g.flag(), select_last_index=last)


@template("Add Softmax|Dropout Add")
def bias_then_softmax_or_dropout(p: Idiom) -> Ref:
    x = p.input(least=1)
    y = p.add("Add", x, p.either(p.g.stretchable(x.shape)))
    if p.pick("Softmax|Dropout") == "Softmax":
        return p.add("Softmax", y, axis=-1)
    return p.add("Add", p.add("Dropout", y, ratio=np.asarray(0.25, np.float32)), p.fed(x.shape))

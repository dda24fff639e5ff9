"""Matrix products, with the neighbours that optimizers fold into them."""

import math

from ..builder import DoesNotFit, Ref
from .activations import ACTIVATIONS, activation
from .idiom import Idiom, Operand, template
from .layout import view


def _columns(p: Idiom, x: Ref) -> int:
    return x.shape[-1] if p.g.chance(0.35) else p.g.width(most=17)


def matmul(p: Idiom, x: Ref) -> Ref:
    shape = (x.shape[-1],) if p.g.chance(0.06) else (x.shape[-1], _columns(p, x))
    return p.add("MatMul", x, p.fed(shape) if p.g.chance(0.25) else p.weights(shape))


def gemm(p: Idiom, x: Ref, bias: float = 0.7) -> Ref:
    g = p.g
    turn_a, turn_b = g.chance(0.2), g.chance()
    (rows, depth), columns = x.shape[::-1] if turn_a else x.shape, _columns(p, x)
    b = p.weights((columns, depth) if turn_b else (depth, columns))
    c = p.weights(g.choice(((columns,), (columns,), g.stretchable((rows, columns))))) if g.chance(bias) else None
    factors = {name: g.choice((None, None, 0.5, 2.0)) for name in ("alpha", "beta")}
    return p.add("Gemm", x, b, *([] if c is None else [c]), transA=turn_a or None, transB=turn_b or None, **factors)


def batch_norm(p: Idiom, x: Ref) -> Ref:
    channels = x.shape[1:2]
    statistics = [*(p.weights(channels) for _ in range(3)), p.weights(channels, "positive")]
    return p.add("BatchNormalization", x, *statistics, epsilon=p.g.maybe(0.01, 1.0))


@template(f"MatMul Add {ACTIVATIONS}", weight=3)
def linear(p: Idiom) -> Ref:
    y = matmul(p, p.input((2, 2, 3, 3, 1), least=1))
    y = p.add("Add", y, p.weights(p.g.choice((y.shape[-1:], y.shape[-1:], p.g.stretchable(y.shape)))))
    return activation(p, y) if p.includes(ACTIVATIONS) else y


@template(f"Gemm {ACTIVATIONS}", weight=2)
def gemm_activation(p: Idiom) -> Ref:
    return activation(p, gemm(p, p.input((2,), 2, 2)))


@template("Gemm Sum|Add|Mul", weight=2)
def gemm_then_term(p: Idiom) -> Ref:
    y = gemm(p, p.input((2,), 2, 2), bias=0.4)
    return p.add(p.pick("Sum|Add|Mul"), y, p.either(p.g.stretchable(y.shape)))


def _transposed(p: Idiom, x: Ref) -> Ref:
    """Mostly the last two axes swap, but the batch axis may move as well."""
    *batch, rows, columns = range(x.rank)
    moved = [*batch[1:], rows, *batch[:1]]
    perms = ([*batch, columns, rows],) * 3 + ([*moved, columns], [*moved[:-1], columns, moved[-1]])
    perm = p.g.choice(perms)
    return p.add("Transpose", x, perm=None if perm == [1, 0] and p.g.chance(0.2) else perm)


@template("Transpose Transpose Gemm Transpose", weight=2)
def transposed_gemm(p: Idiom) -> Ref:
    g, x = p.g, p.input((2,), 2, 2)
    where = g.choice(("a", "b", "y", "ab", "ay", "aby"))
    a, turn_a, turn_b = _transposed(p, x) if "a" in where else x, g.chance(0.3), g.chance(0.3)
    shape = (a.shape[not turn_a], _columns(p, a))
    b = p.fed(shape[::-1] if turn_b != ("b" in where) else shape)
    bias = [p.weights(shape[1:])] if g.chance(0.4) else []
    y = p.add("Gemm", a, _transposed(p, b) if "b" in where else b, *bias, transA=turn_a or None, transB=turn_b or None)
    return _transposed(p, y) if "y" in where else y


@template("Transpose Cast Transpose MatMul Add", weight=2)
def transposed_matmul(p: Idiom) -> Ref:
    g, x = p.g, p.input((2, 3, 4), least=2)
    where = g.choice(("a", "b", "ab"))
    a = _transposed(p, x) if "a" in where else x
    if p.includes("Cast", 0.1):
        a = p.add("Cast", a, to=(dtype := g.choice(p.template.other_dtypes)))
        p.dtype = dtype
    batch, columns = a.shape[:-2] if g.chance(0.7) else (), _columns(p, a)
    b = _transposed(p, p.fed((*batch, columns, a.shape[-1]))) if "b" in where else p.fed((*batch, a.shape[-1], columns))
    y = p.add("MatMul", a, b)
    return p.add("Add", y, p.weights(y.shape[-1:])) if p.includes("Add", 0.25) else y


@template(f"Mul|Div Mul|Div MatMul Mul|Div {ACTIVATIONS}", weight=3)
def scaled_matmul(p: Idiom) -> Ref:
    g, x = p.g, p.input((2, 3), least=1)
    where = g.choice(("a", "b", "y", "ab", "ay"))

    def scaled(value: Ref, place: str) -> Ref:
        return p.add(p.pick("Mul|Div"), value, g.choice((2.0, 0.125, 3.0, -0.7))) if place in where else value

    a = scaled(x, "a")
    y = scaled(p.add("MatMul", a, scaled(p.fed((a.shape[-1], _columns(p, a))), "b")), "y")
    return activation(p, y) if p.includes(ACTIVATIONS, 0.1) else y


@template("MatMul|Gemm Reshape|Transpose BatchNormalization", weight=3)
def product_batch_norm(p: Idiom) -> Ref:
    y = gemm(p, p.input((2,), 2, 2)) if p.pick("MatMul|Gemm") == "Gemm" else matmul(p, p.input((2,), least=2))
    if p.includes("Reshape|Transpose", 0.25) and y.rank > 1:
        shape = p.g.choice(([-1, y.shape[-1]], list(y.shape[::-1]), [*y.shape, 1]))
        y = p.add("Reshape", y, shape) if p.pick("Reshape|Transpose") == "Reshape" else _transposed(p, y)
    return batch_norm(p, y)


@template("Reshape Reshape MatMul|Gemm Reshape Add|Mul", weight=5)
def reshaped_product(p: Idiom) -> Ref:
    """Exporters flatten the batch axes before a product, and restore them after it."""
    g, x, op = p.g, p.input((3, 4, 2, 1), least=1), p.pick("MatMul|Gemm")
    a = view(p, x, "Reshape") if op == "MatMul" and g.chance(0.3) else p.add("Reshape", x, [-1, x.shape[-1]])
    if op == "Gemm":
        y = gemm(p, a)
    elif a.rank:
        depth, columns = a.shape[-1], g.choice((_columns(p, a), g.dim(), 1))
        shape = g.choice(((depth, columns), (depth, columns), (depth,), (*g.stretchable(a.shape[:-2]), depth, columns)))
        b = p.add("Reshape", p.fed(shape), [depth, -1]) if g.chance(0.25) else p.either(shape)
        y = p.add(op, a, b)
    else:
        raise DoesNotFit("a scalar has no product")
    restored = [*(g.permutation(x.shape[:-1]) if g.chance(0.3) else x.shape[:-1]), *y.shape[-1:]]
    y = p.add("Reshape", y, restored) if math.prod(restored) == y.tensor.size and g.chance() else view(p, y, "Reshape")
    return p.add(p.pick("Add|Mul"), y, p.weights(g.stretchable(y.shape[-1:]))) if p.includes("Add|Mul", 0.6) else y


@template("Gemm")
def gemm_with_idle_bias(p: Idiom) -> Ref:
    x = p.input((2,), 2, 2)
    columns = _columns(p, x)
    bias: Operand = 0 * p.weights((columns,))
    return p.add("Gemm", x, p.weights((x.shape[1], columns)), bias)


@template("Einsum")
def einsum_as_matmul(p: Idiom) -> Ref:
    g, x = p.g, p.input((2, 3, 4), 2, 4)
    batch, lengths = "ab"[: x.rank - 2], dict(zip("ab"[: x.rank - 2] + "ij", x.shape), k=_columns(p, x))
    right = batch + g.choice(("jk", "kj"))
    result = batch + "ik" if g.chance(0.7) else "".join(g.permutation(batch + "ik"))
    return p.add("Einsum", x, p.either([lengths[letter] for letter in right]), equation=f"{batch}ij,{right}->{result}")

"""MatMul, Gemm and their fused and grouped forms."""

from typing import Any

from ...engine.ops.products import ACTIVATIONS
from ..builder import Ref
from ..contents import Need, contents
from ..nodes import Builder, generator
from .slicing import indices


def product_need(g: Builder) -> Need:
    """Extreme values mostly overflow in a sum of products, which leaves little to check."""
    return g.choice(("moderate", "finite", "any"))


def _left(g: Builder, least_rank: int = 1, most_rank: int = 5) -> Ref:
    def shape() -> tuple[int, ...]:
        rank = g.rank(least_rank, most_rank)
        if g.chance(0.12):
            return (g.dim(),) * min(rank, max(least_rank, 3))
        return (*(min(g.dim(), 3) for _ in range(rank - 2)), *(g.width(most=33), g.width())[-rank:])

    return g.operand(least_rank, most_rank, product_need(g), shape=shape)


def _columns(g: Builder, inner: int) -> int:
    return inner if inner < 34 and g.chance(0.15) else g.width(most=65 if inner < 34 else 17)


def _right_shape(g: Builder, left: tuple[int, ...]) -> tuple[int, ...]:
    style = g.choice(("matrix", "batched", "matrix", "batched", "batched", "vector"))
    if style == "vector":
        return left[-1:]
    batch = g.broadcastable(left[:-2]) if style == "batched" else ()
    return (*batch[-3:], left[-1], _columns(g, left[-1]))


def _swapped(shape: tuple[int, ...], flag: int | None) -> tuple[int, ...]:
    return (*shape[:-2], *reversed(shape[-2:])) if flag else shape


def _factor(g: Builder, x: Ref) -> float | None:
    return g.maybe(1.0, 2.0, 0.5, -1.5, 0.3, 0.0) if x.tensor.is_float else g.maybe(1.0, 2.0, 3.0, 0.0)


@generator("MatMul")
def matmul(g: Builder) -> None:
    a = _left(g)
    if a.rank > 1 and g.nodes and g.chance(0.25):
        left = _swapped(_right_shape(g, _swapped(a.shape, 1)), 1)
        g.emit(g.tensor(a.dtype, left, product_need(g)), a)
    else:
        g.emit(a, g.tensor(a.dtype, _right_shape(g, a.shape), product_need(g)))


def _gemm(g: Builder, **attributes: Any) -> None:
    a = _left(g, 1, 4) if g.version >= 29 else _left(g, 2, 2)
    trans_a, trans_b = g.maybe(0, 1), g.flag()
    *rows, inner = _swapped(a.shape, trans_a)
    columns = _columns(g, inner)
    b = g.tensor(a.dtype, _swapped((inner, columns), trans_b), product_need(g))
    has_c = not g.signature.inputs[2].optional or g.chance(0.7)
    c = g.tensor(a.dtype, g.stretchable((*rows, columns))) if has_c else None
    g.emit(a, b, c, alpha=_factor(g, a), beta=_factor(g, a), transA=trans_a, transB=trans_b, **attributes)


generator("Gemm")(_gemm)


@generator("com.microsoft::FusedGemm", dialect="onnxruntime")
def fused_gemm(g: Builder) -> None:
    activation = g.choice(list(ACTIVATIONS))
    parameters = {f"activation_{name}": g.choice((1.0, 0.5, 0.2, 1.7)) for name in ACTIVATIONS[activation]}
    _gemm(g, activation=activation, **parameters)


@generator("com.microsoft::FusedMatMul")
def fused_matmul(g: Builder) -> None:
    trans_a, trans_b, batch_a, batch_b = g.flag(), g.flag(), g.maybe(0, 1), g.maybe(0, 1)
    a = _left(g, 3 if batch_a or batch_b else 1, 4)
    left = _swapped((*a.shape[1:-1], a.shape[0], a.shape[-1]) if batch_a else a.shape, trans_a)
    if batch_a or batch_b:
        right = (*(1 if g.chance(0.2) else dim for dim in left[:-2]), left[-1], _columns(g, left[-1]))
    else:
        right = _right_shape(g, left)
    right = _swapped(right, trans_b)
    b = g.tensor(a.dtype, (right[-2], *right[:-2], right[-1]) if batch_b else right, product_need(g))
    g.emit(a, b, alpha=_factor(g, a), transA=trans_a, transB=trans_b, transBatchA=batch_a, transBatchB=batch_b)


@generator("com.microsoft::FusedMatMulBias")
@generator("com.microsoft::FusedGemm", dialect="nxrt")
def matmul_bias(g: Builder) -> None:
    a = _left(g, 1, 4)
    b = g.tensor(a.dtype, _right_shape(g, a.shape), product_need(g))
    shape = (*a.shape[-2:-1], *(b.shape[-1:] if b.rank > 1 else ()))
    g.emit(a, b, g.tensor(a.dtype, g.stretchable(shape) if g.chance() else shape[-1:]))


@generator("com.microsoft::SparseToDenseMatMul")
def sparse_matmul(g: Builder) -> None:
    b, trans_a, trans_b = _left(g, 2, 2), g.flag(), g.flag()
    shape = _swapped((g.width(zero=False, most=17), _swapped(b.shape, trans_b)[0]), trans_a)
    a = contents(g, b.dtype, shape, "moderate") * (g.rng().random(shape) < 0.4)
    g.emit(g.given(a, "initializer"), b, alpha=_factor(g, b), transA=trans_a, transB=trans_b)


@generator("GroupedMatMul")
def grouped_matmul(g: Builder) -> None:
    x = _left(g, 2, 2)
    (rows, inner), count, transposed = x.shape, g.dim(zero=False), g.flag()
    columns = _columns(g, inner)
    weights = g.tensor(x.dtype, _swapped((count, inner, columns), transposed), product_need(g))
    groups = indices(g, g.dtype("Tind"), (rows, g.dim()), count, negative=False)
    g.emit(x, weights, groups, g.tensor(x.dtype, (count, columns)) if g.chance() else None, transB=transposed)

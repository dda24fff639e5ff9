"""The com.microsoft matrix products of 8-bit factors."""

import numpy as np

from ...engine.ir.dtypes import FLOAT32, INT32, DType
from ..builder import Ref
from ..nodes import Builder, generator
from .attention_core import count, head_size, scale, tokens
from .multi_head import drawn_mask
from .quantization import codes, scales, zero_points


def _left(g: Builder, least_rank: int, most_rank: int) -> Ref:
    def shape() -> tuple[int, ...]:
        return *g.shape(least_rank - 1, most_rank - 1, longest=256), g.width(most=65)

    if g.nodes or g.dtype() == FLOAT32:
        return g.operand(least_rank, most_rank, "moderate", shape=shape)
    return g.given(codes(g, g.dtype(), shape()))


def _weights(g: Builder, parameter: str, shape: tuple[int, ...]) -> Ref:
    # Constant weights take the prepacked paths.
    return g.given(codes(g, g.dtype(parameter), shape), g.choice(("input", "initializer", "initializer")))


def _grid(g: Builder, b: Ref, columns: int, dtype: DType = FLOAT32, typical: float = 0.02) -> tuple[Ref, Ref]:
    """A scale and a zero point: single, or for each column."""
    shape = (columns,) if g.chance(0.4) else ()
    return g.setting(scales(g, dtype, shape, typical)), g.setting(zero_points(g, b.dtype, shape))


@generator("com.microsoft::MatMulIntegerToFloat", "com.microsoft::DynamicQuantizeMatMul")
def to_float(g: Builder) -> None:
    a, columns, is_dynamic = _left(g, 1, 4), g.width(most=33), not g.has("a_scale")
    batch = g.broadcastable(a.shape[:-2]) if g.chance(0.2) else ()
    b, dtype = _weights(g, "T2", (*batch, a.shape[-1], columns)), FLOAT32 if is_dynamic else g.dtype("T3")
    b_scale, b_zero = _grid(g, b, columns, dtype)
    g.emit(
        a,
        b,
        a_scale=None if is_dynamic else scales(g, dtype, ()),
        a_zero_point=None if is_dynamic or g.chance(0.3) else zero_points(g, a.dtype, ()),
        b_scale=b_scale,
        b_zero_point=None if g.chance(0.3) else b_zero,
        bias=g.tensor(dtype, (columns,), "moderate") if g.chance() else None,
    )


@generator("com.microsoft::QGemm")
def qgemm(g: Builder) -> None:
    a, columns, trans_a, trans_b = _left(g, 2, 2), g.width(most=33), g.maybe(0, 1), g.flag()
    rows, inner = a.shape[::-1] if trans_a else a.shape
    b = _weights(g, "TB", (columns, inner) if trans_b else (inner, columns))
    # A bias and an output scale that fit the sums keep most results from saturating.
    typical, is_coded = 4000 * np.sqrt(max(inner, 1)), g.chance(0.6)
    c = np.asarray(g.rng().standard_normal(g.stretchable((rows, columns))) * typical).astype(INT32)
    output = a.dtype if g.chance(0.8) else g.dtype("TYZ")
    g.emit(
        a,
        g.setting(scales(g, FLOAT32, ())),
        g.setting(zero_points(g, a.dtype, ())),
        b,
        *_grid(g, b, columns),
        C=c if g.chance() else None,
        y_scale=scales(g, FLOAT32, (), typical / 40_000) if is_coded else None,
        y_zero_point=zero_points(g, output, ()) if is_coded else None,
        alpha=g.maybe(1.0, 0.5, 2.0, -1.5),
        transA=trans_a,
        transB=trans_b,
    )


@generator("com.microsoft::QAttention")
def attention(g: Builder) -> None:
    x = g.given(codes(g, g.dtype(), (count(g, zero=True), tokens(g, zero=True), g.width(zero=False, most=65))))
    (batch, length, width), heads, size, dtype = x.shape, count(g), head_size(g), g.dtype("T3")
    weights, past = _weights(g, "T2", (width, 3 * heads * size)), tokens(g) if g.chance(0.3) else 0
    # Scaled as a trained layer's are, so that the softmax does not saturate.
    weight_scale, weight_zero = _grid(g, weights, 3 * heads * size, dtype, 0.01 / np.sqrt(width))
    g.emit(
        x,
        weights,
        g.tensor(dtype, (3 * heads * size,), "moderate"),
        input_scale=scales(g, dtype, (), 0.01),
        weight_scale=weight_scale,
        mask_index=drawn_mask(g, (batch, heads, length, past + length), left_padding=True),
        input_zero_point=None if g.chance(0.2) else zero_points(g, x.dtype, ()),
        weight_zero_point=None if g.chance(0.2) else weight_zero,
        past=g.tensor(dtype, (2, batch, heads, past, size), "moderate") if past else None,
        outputs=[True, bool(past) or g.chance(0.3)],
        num_heads=heads,
        unidirectional=g.flag(),
        scale=scale(g),
    )

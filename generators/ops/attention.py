"""The standard Attention, and com.microsoft FusedAttention."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT64, Array, DType, precision
from ..builder import Ref
from ..contents import contents
from ..nodes import Builder, generator
from .attention_core import count, divisor, flags, head_size, scale, softcap, tokens


def _additive_mask(g: Builder, dtype: DType, shape: Sequence[int]) -> Array:
    """A bias, or a mask in one of the ways that exporters write "hidden"."""
    hidden = g.choice((None, -np.inf, -precision(dtype).largest, -np.inf, -precision(dtype).largest, -10000.0))
    base = contents(g, dtype, tuple(shape), "moderate") if hidden is None or g.chance(0.3) else np.zeros(shape, dtype)
    return base if hidden is None else np.where(flags(g, shape), base, np.array(hidden, dtype))


def _mask(g: Builder, dtype: DType, scores: tuple[int, ...], needed: int) -> Ref:
    total = scores[3]
    shape = [1 if g.chance(0.3 if axis < 2 else 0.1) else dim for axis, dim in enumerate(scores[:3])] + [total]
    if total > 1 and g.chance(0.2):
        # Fewer columns than keys: one is broadcast before opset 24, and several are padded from then on.
        shape[3] = 1 if g.version < 24 else g.integer(max(needed, 2), max(needed, 2, total - 1))
    shape = shape[g.choice((2, 2, 2, 0, 0, 0, 0, 1, 1, 3)) :]
    return g.given(_additive_mask(g, dtype, shape) if g.chance(0.6) else flags(g, shape))


def _attributes(g: Builder, shows_scores: bool) -> dict[str, Any]:
    attributes = {
        "is_causal": g.flag(),
        "scale": scale(g),
        "softcap": softcap(g),
        "qk_matmul_output_mode": g.maybe(0, 1, 2, 3) if shows_scores or g.chance(0.05) else None,
        "softmax_precision": g.choice((FLOAT32, FLOAT64, FLOAT16, BFLOAT16)) if g.chance(0.12) else None,
    }
    if g.has("left_window_size"):
        attributes["left_window_size"] = g.maybe(0, 1, 2, 4, -1)
        attributes["right_window_size"] = g.maybe(0, -1) if attributes["is_causal"] else g.maybe(0, 1, 2, -1)
    return attributes


@generator("Attention")
def attention(g: Builder) -> None:
    def query_shape() -> tuple[int, ...]:
        batch, heads, size = count(g, zero=True), g.choice((1, 1, 2, 2, 3, 4)), head_size(g)
        length = tokens(g, zero=True) if g.chance(0.75) else 1
        return (batch, length, heads * size) if g.chance() else (batch, heads, length, size)

    query = g.operand(3, 4, "moderate", shape=query_shape, fits=lambda shape: 0 not in (shape[-1], shape[-3]))
    flat, batch, length = query.rank == 3, query.shape[0], query.shape[-2]
    heads = divisor(g, query.shape[2]) if flat else query.shape[1]
    groups, size = heads // divisor(g, heads), query.shape[-1] // (heads if flat else 1)
    value_size = head_size(g) if g.chance(0.3) else size
    new = tokens(g, zero=True) if g.chance(0.6) else length
    value_dtype = g.dtype("T2") if g.chance(0.06) else query.dtype
    widths = ((query.dtype, size), (value_dtype, value_size))
    shapes = [(batch, new, groups * width) if flat else (batch, groups, new, width) for _, width in widths]
    key, value = (g.tensor(dtype, shape, "moderate") for (dtype, _), shape in zip(widths, shapes))

    cache = g.choice(("none", "past", "external" if g.has("nonpad_kv_seqlen") else "none"))
    past = tokens(g, zero=True) if cache == "past" else 0
    pasts = [
        g.tensor(dtype, (batch, groups, past, width), "moderate") if cache == "past" else None
        for dtype, width in widths
    ]
    lengths = [new - g.integer(0, new) for _ in range(batch)] if cache == "external" else []
    scores = (batch, heads, length, past + new)
    mask = _mask(g, query.dtype, scores, max(lengths, default=0)) if g.chance() else None
    shows_scores = g.chance(0.3)
    g.emit(
        query,
        key,
        value,
        mask,
        *pasts,
        nonpad_kv_seqlen=g.given(np.array(lengths, INT64)) if cache == "external" else None,
        outputs=[True, cache == "past", cache == "past", shows_scores],
        q_num_heads=heads if flat else None,
        kv_num_heads=groups if flat else None,
        **_attributes(g, shows_scores),
    )


@generator("com.microsoft::FusedAttention")
def fused_attention(g: Builder) -> None:
    def query_shape() -> tuple[int, ...]:
        return (*(count(g, zero=True) for _ in range(g.integer(0, 3))), tokens(g, zero=True), head_size(g))

    query = g.operand(2, 5, "moderate", shape=query_shape)
    *batch, length, size = query.shape
    total, transposed = tokens(g, zero=True), g.flag()
    key_batch = g.broadcastable(batch) if g.chance(0.3) else tuple(batch)
    key = g.tensor(query.dtype, (*key_batch, *((size, total) if transposed else (total, size))), "moderate")
    value_batch = g.stretchable(key_batch) if g.chance(0.3) else key_batch
    value = g.tensor(query.dtype, (*value_batch, total, head_size(g) if g.chance(0.3) else size), "moderate")
    scores = (*np.broadcast_shapes(batch, key_batch), length, total)
    mask = g.given(_additive_mask(g, query.dtype, g.stretchable(scores))) if g.chance() else None
    g.emit(query, key, value, mask, k_transposed=transposed, scale=g.choice((1.0, 0.5, 0.125, 0.3, -1.0)))

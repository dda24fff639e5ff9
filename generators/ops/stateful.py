"""TensorScatter, LinearAttention and CausalConvWithState."""

import numpy as np

from ...engine.ir.dtypes import INT64
from ...engine.ops.stateful import UPDATE_RULES
from ..contents import contents
from ..nodes import Builder, generator
from .attention_core import count, divisor, optional, scale, tokens


@generator("TensorScatter")
def tensor_scatter(g: Builder) -> None:
    cache = g.operand(2, 5)
    axis = g.spelled(g.integer(1, cache.rank - 1), cache.rank) if cache.rank == 2 or g.chance(0.6) else None
    shape, at = list(cache.shape), -2 if axis is None else axis
    capacity = shape[at]
    shape[at] = length = g.integer(0 if g.empty else min(capacity, 1), capacity)
    mode = g.maybe("linear", "circular", "circular")
    last = 3 * capacity if mode == "circular" else capacity - length
    starts = g.given(g.rng().integers(0, last, shape[0], INT64, endpoint=True)) if g.chance(0.75) else None
    g.emit(cache, g.tensor(cache.dtype, shape), starts, axis=axis, mode=mode)


@generator("LinearAttention")
def linear_attention(g: Builder) -> None:
    def query_shape() -> tuple[int, ...]:
        length = g.choice((8, 9, 17)) if g.chance(0.08) else g.dim()
        return count(g, zero=True), length, g.choice((1, 1, 2, 2, 4)) * g.width(zero=False, most=33, longest=0)

    query = g.operand(3, 3, "moderate", shape=query_shape, fits=lambda shape: shape[2] > 0 and shape[1] < 20)
    (batch, length, hidden), dtype = query.shape, query.dtype
    heads = divisor(g, hidden, 4)
    value_heads = heads * count(g) if g.has("v_num_heads") and g.chance(0.3) else None
    groups = heads if value_heads else heads // divisor(g, heads)
    states, size = value_heads or groups, hidden // heads
    value_size = g.width(zero=False, most=33, longest=0) if g.chance(0.4) else size
    rule = g.choice((*UPDATE_RULES, None))
    gated, delta = (part in (rule or "gated_delta") for part in ("gated", "delta"))
    # The delta rule diverges unless keys are short, decays negative and rates at most 1.
    keys = contents(g, dtype, (batch, length, groups * size), "unit") * 2.0 ** -(size.bit_length() // 2)
    decay_shape = (batch, length, states * (size if gated and g.chance() else 1))
    rate_shape = (batch, length, 1 if delta and g.chance(0.3) else states)
    state_dtype = g.dtype("S") if g.chance(0.3) else dtype
    g.emit(
        query,
        g.given(keys.astype(dtype)),
        g.tensor(dtype, (batch, length, states * value_size), "moderate"),
        optional(g, state_dtype, (batch, states, size, value_size)),
        g.given(-np.abs(contents(g, dtype, decay_shape, "unit"))) if gated else None,
        g.given(np.abs(contents(g, dtype, rate_shape, "unit"))) if delta else None,
        outputs=3 if len(g.signature.outputs) > 2 and g.chance(0.3) else 2,
        q_num_heads=heads,
        kv_num_heads=groups,
        v_num_heads=value_heads,
        update_rule=rule,
        scale=0.0 if g.chance(0.05) else scale(g),
        chunk_size=g.choice((1, 2, 4, 64)) if g.chance(0.3) else None,
    )


@generator("CausalConvWithState")
def causal_conv(g: Builder) -> None:
    x = g.operand(3, 3, "finite", shape=lambda: (count(g, zero=True), g.width(most=33), tokens(g, zero=True)))
    (batch, channels, _), taps = x.shape, g.choice((1, 2, 2, 3, 3, 4, 4, 5, 9))
    dilation = g.maybe(1, 2, 3) if g.has("dilation") else None
    g.emit(
        x,
        g.tensor(x.dtype, (channels, 1, taps), "moderate"),
        optional(g, x.dtype, (channels,)),
        optional(g, x.dtype, (batch, channels, (taps - 1) * (dilation or 1))),
        outputs=2,
        activation=g.maybe("none", "silu", "swish"),
        dilation=dilation,
    )

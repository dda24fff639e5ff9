"""com.microsoft MultiHeadAttention and Attention."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import INT32, DType
from ..builder import Ref
from ..contents import contents
from ..nodes import Builder, generator
from .attention_core import count, divisor, flags, head_size, optional, scale, score_bias_shape, tokens


def drawn_mask(g: Builder, scores: tuple[int, ...], *, left_padding: bool) -> Ref | None:
    batch, _, length, total = scores
    if not g.chance(0.45):
        return None
    form = g.choice(("lengths", "keys", "pairs", "ranges" if left_padding else "keys", "offsets"))
    if form in ("keys", "pairs"):
        return g.given(flags(g, (batch, total) if form == "keys" else (batch, length, total)).astype(INT32))
    ends = [total - g.integer(0, total) for _ in range(batch)]
    if form == "offsets":
        return g.given(np.array([*ends, *np.outer((length, total), range(batch + 1)).flat], INT32))
    starts = [g.integer(0, max(end - 1, 0)) for end in ends] if form == "ranges" else []
    return g.given(np.array(ends + starts, INT32))


def _options(g: Builder, dtype: DType, scores: tuple[int, ...]) -> dict[str, Any]:
    return {
        "attention_bias": g.tensor(dtype, score_bias_shape(g, scores), "moderate") if g.chance(0.3) else None,
        "num_heads": scores[1],
        "scale": scale(g),
        "unidirectional": g.flag(),
        "mask_filter_value": g.choice((-2.0, -100.0, -10000.0)) if g.chance(0.15) else None,
    }


def _past_rows(g: Builder, new: int, *, shared: bool = False) -> tuple[int, int, Ref | None]:
    """The past's tokens, its rows, and for a shared buffer the operand that tells the former."""
    past = tokens(g, zero=True)
    if not (shared or g.chance(0.2)):
        return past, past, None
    past -= g.integer(0, min(past, 1))
    return past, past + new + g.integer(0, 2), g.given(np.array([past], INT32))


def _indirection(g: Builder, batch: int, rows: int) -> Ref:
    beams = g.choice([width for width in range(batch, 0, -1) if batch % width == 0] or [1])
    return g.given(g.rng().integers(0, beams, (batch // beams, beams, rows)).astype(INT32))


def _query_shape(g: Builder, hidden: int) -> tuple[int, ...]:
    return count(g, zero=True), tokens(g, zero=True) if g.chance(0.75) else 1, hidden


@generator("com.microsoft::MultiHeadAttention")
def multi_head(g: Builder) -> None:
    form = g.choice(
        ("plain",) * 10 + ("past",) * 7 + ("by head",) * 3 + ("packed key", "packed query", "beams", "beams")
    )
    # Beam search mostly decodes one token at a time.
    decoding = form == "beams" and not g.empty and g.chance(0.75)
    if decoding:
        heads, size = count(g), head_size(g)
        query = g.fresh(g.dtype(), (count(g) * count(g), 1, heads * size), "moderate")
        batch, length, _ = query.shape
    elif form == "packed query":
        query = g.fresh(g.dtype(), (*_query_shape(g, count(g)), 3, head_size(g)), "moderate")
        batch, length, heads, _, size = query.shape
    else:
        query = g.operand(
            3, 3, "moderate", shape=lambda: _query_shape(g, count(g) * head_size(g)), fits=lambda s: s[2] > 0
        )
        batch, length, hidden = query.shape
        heads = divisor(g, hidden)
        size = hidden // heads
    new = tokens(g, zero=True) if form != "packed query" and not decoding and g.chance(0.6) else length
    value_size = head_size(g) if form == "plain" and g.chance(0.4) else size
    special: dict[str, list[tuple[int, ...]]] = {
        "by head": [(batch, heads, new, size)] * 2,
        "packed key": [(batch, new, heads, 2, size)],
        "packed query": [],
    }
    shapes = special.get(form, [(batch, new, heads * size), (batch, new, heads * value_size)])
    operands = [g.tensor(query.dtype, shape, "moderate") for shape in shapes]
    has_past = form in ("past", "beams")
    past, rows, used = _past_rows(g, new, shared=form == "beams") if has_past else (0, 0, None)
    names = ("past_key", "past_value") if has_past else ()
    pasts = {name: g.tensor(query.dtype, (batch, heads, rows, size), "moderate") for name in names}
    scores = (batch, heads, length, past + new)
    presents = has_past or (form == "plain" and g.chance(0.3))
    g.emit(
        query,
        *operands,
        bias=None if form == "packed key" else optional(g, query.dtype, (heads * (2 * size + value_size),)),
        key_padding_mask=drawn_mask(g, scores, left_padding=False),
        past_sequence_length=used,
        cache_indirection=_indirection(g, batch, rows) if form == "beams" else None,
        outputs=[True, presents, presents, g.chance(0.2)],
        **pasts,
        **_options(g, query.dtype, scores),
    )


@generator("com.microsoft::Attention")
def projected(g: Builder) -> None:
    x = g.operand(3, 3, "moderate", shape=lambda: _query_shape(g, g.width(most=65)))
    (batch, length, width), heads, size = x.shape, count(g), g.width(zero=False, most=65)
    has_past = g.chance(0.35)
    value_size = head_size(g) if not has_past and g.chance(0.35) else size
    hidden = [heads * size, heads * size, heads * value_size]
    # Scaled as a trained layer's are, so that the softmax does not saturate.
    weights = contents(g, x.dtype, (width, sum(hidden)), "moderate") * 2.0 ** -((width.bit_length() + 1) // 2)
    past, rows, used = _past_rows(g, length) if has_past else (0, 0, None)
    scores = (batch, heads, length, past + length)
    g.emit(
        x,
        g.given(weights.astype(x.dtype)),
        optional(g, x.dtype, (sum(hidden),), 0.75),
        drawn_mask(g, scores, left_padding=True),
        g.tensor(x.dtype, (2, batch, heads, rows, size), "moderate") if has_past else None,
        past_sequence_length=used,
        outputs=[True, has_past or (value_size == size and g.chance(0.3))],
        qkv_hidden_sizes=hidden if value_size != size or g.chance(0.2) else None,
        past_present_share_buffer=1 if used else None,
        **_options(g, x.dtype, scores),
    )

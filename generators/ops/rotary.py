"""RotaryEmbedding, in the default domain and in com.microsoft."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...engine.ir.dtypes import INT64, Array, DType
from ..contents import contents
from ..nodes import Builder, generator
from .attention_core import count, divisor, tokens

STANDARD, CONTRIB = "RotaryEmbedding", "com.microsoft::RotaryEmbedding"


def tables(g: Builder, dtype: DType, shape: tuple[int, ...]) -> dict[str, Array]:
    """Cosines and sines of the same angles, or two unrelated tables: the operator must not care."""
    if g.chance():
        angles = g.rng().uniform(-np.pi, np.pi, shape)
        return {"cos_cache": np.cos(angles).astype(dtype), "sin_cache": np.sin(angles).astype(dtype)}
    return {name: contents(g, dtype, shape, "moderate") for name in ("cos_cache", "sin_cache")}


def input_shape(g: Builder) -> tuple[int, ...]:
    batch, heads, length, size = count(g, zero=True), count(g), tokens(g, zero=True), 2 * g.width(zero=False, most=65)
    if g.empty and batch and length:
        length = 0
    return (batch, length, heads * size) if g.chance() else (batch, heads, length, size)


@dataclass(frozen=True)
class Rotation:
    """A node's settings, apart from the batch size and the sequence length."""

    attributes: dict[str, Any]
    pairs: int
    rows: int
    positions: str
    """"table" for one per token, "offset" or "scalar" for the first alone, "none" for caches that are per token."""

    def position_ids(self, g: Builder, batch: int, length: int) -> Array:
        if self.positions != "table":
            return np.full((1,) if self.positions == "offset" else (), g.integer(0, self.rows - max(length, 1)), INT64)
        if self.rows >= length and not g.chance(0.7):
            return np.tile(np.arange(length, dtype=INT64), (batch, 1))
        return g.rng().integers(0, self.rows, (batch, length))


def rotation(g: Builder, op: str, shape: tuple[int, ...], longest: int) -> Rotation:
    heads = shape[1] if len(shape) == 4 else divisor(g, shape[2] // 2)
    all_pairs = shape[-1] // 2 // (1 if len(shape) == 4 else heads)
    pairs = g.integer(1, all_pairs) if g.chance(0.4) else None
    needs_heads = len(shape) == 3 if op == STANDARD else pairs is not None
    attributes: dict[str, Any] = {
        "interleaved": g.flag(),
        "num_heads": heads if needs_heads or g.chance(0.6 if len(shape) == 3 else 0.3) else None,
        "rotary_embedding_dim": 2 * pairs if pairs else 0 if g.chance(0.1) else None,
    }
    positions = g.choice(("table", "table", "none") if op == STANDARD else ("table", "table", "offset", "scalar"))
    if op == CONTRIB:
        attributes |= {
            "scale": 1.0 if g.chance(0.15) else None,
            "is_packed_batching": g.flag() if g.chance(0.2) else None,
        }
    # Positions may repeat, so a sequence may be longer than the caches.
    short = positions == "table" and (op == STANDARD or attributes["is_packed_batching"]) and g.chance(0.1)
    rows = g.integer(1, max(longest, 1)) if short else max(longest, 1) + g.integer(0, 4)
    return Rotation(attributes, pairs or all_pairs, rows, positions)


@generator(STANDARD, CONTRIB)
def rotary(g: Builder) -> None:
    x = g.operand(3, 4, shape=lambda: input_shape(g), fits=lambda shape: shape[-1] % 2 == 0 < shape[-1] * shape[-3])
    batch, length = x.shape[0], x.shape[-2]
    plan = rotation(g, g.op, x.shape, length)
    if plan.positions == "none":
        arrays = tables(g, x.dtype, (batch, length, plan.pairs))
    else:
        arrays = tables(g, x.dtype, (plan.rows, plan.pairs)) | {"position_ids": plan.position_ids(g, batch, length)}
    operands: dict[str, Any] = {name: g.given(array) for name, array in arrays.items()}
    operands.setdefault("position_ids", None)
    g.emit(x, **operands, **plan.attributes)

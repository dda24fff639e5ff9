"""The draws that the attention operators share. Each shrinks toward one head, one token and no option."""

from collections.abc import Sequence

import numpy as np

from ...engine.ir.dtypes import Array, DType
from ..builder import Ref
from ..nodes import Builder


def count(g: Builder, *, zero: bool = False) -> int:
    """Of batch entries or heads."""
    return 0 if zero and g.empty and g.chance(0.3) else g.choice((1, 1, 2, 2, 3))


def tokens(g: Builder, *, zero: bool = False) -> int:
    return g.long(384, 0.5) or (g.width(zero=zero, most=33, longest=0) if g.chance(0.3) else g.dim(zero=zero))


def divisor(g: Builder, whole: int, most: int = 6) -> int:
    return g.choice([parts for parts in range(1, most + 1) if whole % parts == 0])


def scale(g: Builder) -> float | None:
    return g.choice((1.0, 0.5, 0.125, 0.3, 2.0)) if g.chance(0.4) else None


def softcap(g: Builder) -> float | None:
    return g.choice((1.0, 0.0, 0.5, 2.0, 30.0)) if g.chance(0.3) else None


def score_bias_shape(g: Builder, scores: Sequence[int]) -> tuple[int, ...]:
    return (*(dim if g.chance() else 1 for dim in scores[:2]), *scores[2:])


def optional(g: Builder, dtype: DType, shape: Sequence[int], probability: float = 0.5) -> Ref | None:
    return g.tensor(dtype, shape, "moderate") if g.chance(probability) else None


def head_size(g: Builder) -> int:
    return g.width(zero=False, longest=256)


def flags(g: Builder, shape: Sequence[int]) -> Array:
    """Which keys a mask keeps. Now and then it hides whole rows."""
    rng = g.rng()
    kept = rng.random(shape) < 0.7
    return np.asarray(kept & (rng.random((*shape[:-1], 1)) < 0.5) if shape and g.chance(0.3) else kept)

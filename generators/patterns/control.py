"""Branches and loops, which optimizers inline or unroll where they know the condition, and rewrite inside."""

import numpy as np

from ...engine.numerics.tensor import Tensor
from ..builder import Ref
from .idiom import Idiom, template


@template("Shape Gather Equal|Greater Abs If Neg", weight=3)
def branch(p: Idiom) -> Ref:
    """An exporter writes a test of a length as an If, which static dims decide."""
    g, x = p.g, p.input((1, 2, 3), 1, 3)
    if p.includes("Shape|Gather|Equal|Greater"):
        length = p.add("Gather", p.add("Shape", x), np.asarray(g.axis(x.rank)))
        p.add(p.pick("Equal|Greater"), length, np.asarray(g.dim()))
    return _with_bodies(p, "If", x)


@template("Abs Loop|Scan Neg", weight=2)
def loop(p: Idiom) -> Ref:
    return _with_bodies(p, p.pick("Loop|Scan"), p.input((1, 2, 3), 1, 3))


def _with_bodies(p: Idiom, op: str, x: Ref) -> Ref:
    # The generator builds its node around the newest result.
    p.add("Abs", x)
    y = p.g.grow(op)[0]
    return p.add("Neg", y) if p.includes("Neg") and isinstance(y.value, Tensor) and y.dtype == x.dtype else y

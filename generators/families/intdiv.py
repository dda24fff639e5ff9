"""Integer Div and Mod: on inputs, on constants that an optimizer can fold, and on lengths taken from a shape."""

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT32, INTEGERS, limits
from ..builder import Source
from ..contents import contents
from ..nodes import Builder
from ..ops.arithmetic import without_traps
from ..strategies import family


@family("intdiv", ["Div", "Mod", "Slice"], on_optimizers=0.05)
def intdiv(g: Builder) -> Example:
    op = g.choice(("Div", "Div", "Mod")) if g.focus == "Slice" else g.focus
    g.aim_at(op)
    attributes = {"fmod": g.flag()} if op == "Mod" else {}
    from_shape = g.focus == "Slice" or (g.room >= 6 and g.chance(0.2))
    return (_on_shape if from_shape else _on_values)(g, op, attributes)


def _on_values(g: Builder, op: str, attributes: dict[str, int | None]) -> Example:
    dtype = g.dtype_among([dtype for dtype in g.signature_of(op).dtypes["T"] if dtype in INTEGERS])
    shape = g.shape(0, 3)
    dividend = contents(g, dtype, shape, g.choice(("moderate", "any", "large")))
    if g.chance(0.3):
        # With every bit in use, a detour through any float loses some.
        dividend = np.asarray(g.rng().integers(*limits(dtype), shape, dtype, endpoint=True))
    divisor = contents(g, dtype, g.broadcastable(shape), g.choice(("nonzero", "nonzero", "any", "large")))
    source: Source | None = g.choice((None, "constant"))
    operands = g.given(dividend, source), g.given(without_traps(dividend, divisor), source)
    result = g.add(op, *operands, **attributes)
    if g.room and g.chance(0.25):
        g.add("Add", result, g.given(np.zeros(result.shape, dtype), "input"))
    return g.finish()


def _on_shape(g: Builder, op: str, attributes: dict[str, int | None]) -> Example:
    """x[:f(length) / k] and its kin, where f may be negative: there truncating and flooring differ."""
    g.opset = max(g.opset, 13)
    shape = tuple(g.integer(1, 9) for _ in range(g.integer(1, 3)))
    axis = g.axis(len(shape))
    dims = [f"d{at}" if g.chance(0.6) else dim for at, dim in enumerate(shape)]
    x = g.fresh(FLOAT32, shape, "moderate", dims=dims)
    scalar = g.chance(0.3)

    def number(value: int) -> object:
        return value if scalar else [value]

    length = g.add("Gather", g.add("Shape", x), g.given(number(axis), "initializer"))
    if g.chance(0.4):
        length = g.add("Sub", *g.permutation([length, g.given(number(g.integer(1, 9)), "initializer")]))
    bound = g.add(op, length, g.given(number(g.choice((2, 3, -2, -3, 1, 4))), "initializer"), **attributes)
    if scalar:
        bound = g.add("Unsqueeze", bound, g.given([0], "initializer"))
    other_end = g.chance()
    fixed = g.given([2**63 - 1 if other_end else 0], "initializer")
    g.add("Slice", x, *((bound, fixed) if other_end else (fixed, bound)), g.given([axis], "initializer"))
    later = []
    for _ in range(g.integer(0, 2) if dims != list(shape) else 0):
        rebound = tuple(dim if isinstance(dim, int) else g.integer(0, 9) for dim in dims)
        later.append({x.name: contents(g, FLOAT32, rebound, "moderate")})
    return g.finish([bound] if g.chance(0.2) else [], later)

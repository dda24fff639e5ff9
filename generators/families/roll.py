"""Roll, on static and symbolic dims."""

from ...engine.example import Example
from ..contents import contents
from ..nodes import Builder
from ..ops.slicing import roll_attributes
from ..strategies import family

ROLL = "opdiff::Roll"


@family("roll", [ROLL], on_optimizers=0.05)
def roll(g: Builder) -> Example:
    g.aim_at(ROLL)
    g.empty = g.chance(0.15)
    dtype = g.dtype_among(g.signature_of(ROLL).dtypes["T"])
    shape = g.shape(0, 4)
    if not shape or g.chance(0.6):
        g.add(ROLL, g.fresh(dtype, shape), **roll_attributes(g, shape))
        return g.finish()
    dims = [f"d{axis}" if g.chance(0.6) else dim for axis, dim in enumerate(shape)]
    x = g.fresh(dtype, shape, dims=dims)
    g.add(ROLL, x, **roll_attributes(g, shape))
    later = []
    for _ in range(g.integer(0, 2)):
        rebound = tuple(dim if isinstance(dim, int) else g.choice((1, 0, 0, 2, 3, 5)) for dim in dims)
        later.append({x.name: contents(g, dtype, rebound)})
    return g.finish(later_steps=later)

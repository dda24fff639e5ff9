"""GridSample and AffineGrid."""

from ...engine.ir.dtypes import FLOATS, INTEGERS
from ...engine.ops.grids import sampling_modes
from ..nodes import Builder, generator
from ..sliding import image


@generator("GridSample", since=16)
def grid_sample(g: Builder) -> None:
    mode, padding = g.maybe(*sampling_modes(g.version)), g.maybe("zeros", "border", "reflection")
    among = None if mode == "nearest" and padding in ("border", "reflection") else FLOATS | INTEGERS
    ranks = (2, 2, 2, 3, 1) if g.version >= 20 else (2,)
    x = image(g, "any" if g.chance(0.3) else "finite", ranks, hollow=False, among=among)
    rank = x.rank - 2
    shape = (x.shape[0], *(min(g.dim(), 3 if rank > 2 else 6) for _ in range(rank)), rank)
    dtype = x.dtype if x.dtype in g.allowed("T2") and not g.chance(0.15) else g.dtype("T2")
    points = g.rng().uniform(-1, 1, shape) * g.choice((1, 1, 1.3, 2, 5))
    # Multiples of a quarter fall on pixels, between two, and on the border.
    points = (points * 4).round() / 4 if g.chance(0.3) else points
    g.emit(x, g.given(points.astype(dtype)), mode=mode, padding_mode=padding, align_corners=g.flag())


@generator("AffineGrid", since=20)
def affine_grid(g: Builder) -> None:
    rank = g.choice((2, 2, 3))
    theta = g.operand(
        3, 3, "finite", shape=lambda: (g.dim(), rank, rank + 1), fits=lambda shape: shape[1:] == (rank, rank + 1)
    )
    aligned, lengths = g.flag(), [*(g.dim() for _ in range(rank - 1)), g.width(most=33)]
    lengths = [2 if aligned and length == 1 else length for length in lengths]
    g.emit(theta, size=[theta.shape[0], g.dim(), *lengths], align_corners=aligned)

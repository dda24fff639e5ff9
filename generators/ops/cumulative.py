"""Running sums and products along an axis."""

import numpy as np

from ..nodes import Builder, generator
from .reduction import factors


@generator("CumSum", "CumProd")
def running(g: Builder) -> None:
    x = factors(g, 1) if g.op == "CumProd" else g.operand(1)
    g.emit(x, axis=np.array(g.axis(x.rank), g.dtype("T2")), exclusive=g.flag(), reverse=g.flag())


@generator("LogCumSumExp")
def log_cumulative_sum_exp(g: Builder) -> None:
    x = g.operand(1)
    g.emit(x, axis=g.axis(x.rank) if g.chance(0.75) else None)

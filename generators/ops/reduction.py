"""The Reduce operators, ArgMax and ArgMin."""

from collections.abc import Sequence

from ..builder import Ref
from ..contents import Need
from ..nodes import Builder, generator


def _reduce(g: Builder, x: Ref) -> None:
    style = g.choice(("absent", "listed", "listed", "listed", "listed", "empty"))
    takes_input = g.has("noop_with_empty_axes")
    axes = None
    if style == "listed" and x.rank:
        axes = g.axes(x.rank, negative=g.version >= 11)
        axes = axes if g.chance() else axes[:1]
    elif style == "empty" and takes_input:
        axes = []
    g.emit(x, axes=axes, keepdims=g.maybe(0, 0, 1), noop_with_empty_axes=g.flag() if takes_input else None)


@generator("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1")
def reduce(g: Builder) -> None:
    _reduce(g, g.operand())


@generator("ReduceSumSquare", "ReduceL2", "ReduceLogSumExp")
def reduce_overflowing(g: Builder) -> None:
    _reduce(g, g.operand(need=g.choice(("moderate", "any"))))


@generator("ReduceLogSum")
def reduce_log_sum(g: Builder) -> None:
    _reduce(g, g.operand(need=g.choice(("positive", "positive", "any"))))


def factors(g: Builder, least_rank: int = 0) -> Ref:
    """An operand whose product mostly stays in range: it is short, or has nothing above 1."""
    needs: Sequence[Need] = ("nonzero", "moderate", "any", "unit")
    need = g.choice(needs)
    if need == "unit":
        return g.operand(least_rank, need=need)
    return g.operand(least_rank, need=need, shape=lambda: [min(dim, 3) for dim in g.shape(least_rank, 3)])


@generator("ReduceProd")
def reduce_prod(g: Builder) -> None:
    _reduce(g, factors(g))


@generator("ArgMax", "ArgMin")
def arg_extreme(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        dims = g.shape(1)
        return dims if any(dims) else (*dims[:4], g.dim(zero=False))

    x = g.operand(1, shape=shape, fits=any)
    axis = g.choice([axis for axis, dim in enumerate(x.shape) if dim])
    spelled = g.spelled(axis, x.rank) if g.version >= 11 else axis
    last = g.flag() if g.has("select_last_index") else None
    g.emit(x, axis=spelled if axis or g.chance() else None, keepdims=g.maybe(0, 0, 1), select_last_index=last)

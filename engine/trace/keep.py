"""Searches for few nodes that must keep their precision for a copy of a model to be good enough."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from ..ir.graph import Node
from ..numerics.tensor import Feeds, Plain
from .mixed_precision import MixedPrecision
from .trace import Trace

_ELEMENTS_TO_SPEND, _LEAST_TRIES, _MOST_TRIES = 2**32, 16, 200


def nodes_to_keep(
    runs: Sequence[MixedPrecision],
    is_good: Callable[[Trace, Feeds], bool],
    distance: Callable[[Plain, Plain], float],
    tick: Callable[[], object],
) -> list[Node] | None:
    """Returns nodes with which the outputs are good on each set of inputs, or None if even all of them are too few."""
    first, trace = runs[0], runs[0].original

    def harm(node: Node) -> float:
        return max((distance(trace.store.plain(name), each) for name, each in first.alone(node).items()), default=0.0)

    def suffices(nodes: Sequence[Node]) -> bool:
        tick()
        return all(is_good(run.original, run.outputs(set(nodes))) for run in runs)

    ranked = sorted(first.lowered, key=harm, reverse=True)
    if not suffices(ranked):
        return None
    kept = ranked[: bisect_left(range(len(ranked)), True, key=lambda count: suffices(ranked[:count]))]
    # A node's own error says little about its effect on the outputs, so ever smaller groups are let go on trial.
    tries = min(max(_ELEMENTS_TO_SPEND // max(trace.elements(trace.judged), 1), _LEAST_TRIES), _MOST_TRIES)
    size = (len(kept) + 1) // 2
    kept.sort(key=trace.places.__getitem__)
    while size and tries > 0:
        for start in reversed(range(0, len(kept), size)[:tries]):
            tries -= 1
            if suffices(fewer := kept[:start] + kept[start + size :]):
                kept = fewer
        size //= 2
    named = {*first.spared, *(each for node in kept for each in first.lowered[node])}
    return sorted(named, key=trace.places.__getitem__)

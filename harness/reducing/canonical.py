"""Moves a failure to the plainest operators, dtypes and opset that show it, so that one cause always gives one case."""

from collections.abc import Iterator
from itertools import chain, takewhile

from ...engine.example import Example
from ...engine.ir import dtypes
from ..baseline.features import features_of
from ..budget import Budget
from ..judging.observation import Observation
from .passes.candidates import validate
from .passes.kin import stand_ins
from .passes.retyping import dtypes_in, retyped
from .passes.structure import alone
from .passes.versions import other_opsets
from .search import Test, valid


def plainest_neighbours(failure: Observation, test: Test, budget: Budget) -> Observation:
    """Replaces each node that a failure needs only as a neighbour by the plainest one that will do."""
    count = len(failure.example.model.graph.nodes)
    for at in range(count if count > 1 and not failure.example.undefined else 0):
        for example in takewhile(lambda _: not budget.is_spent, stand_ins(failure.example, at)):
            if example and len(example.model.graph.nodes) == count and (plainer := test(example)):
                # The stand-in may have a bug of its own.
                lone = validate(alone(example, [example.model.graph.nodes[at]], example.values), example)
                if lone and not test(lone):
                    failure = plainer
                    break
    return failure


def other_choices(example: Example, budget: Budget) -> Iterator[Example]:
    """Yields the example in other opsets, newest first, and then in other dtypes, plainest first."""
    pairs = ((old, new) for old in dtypes_in(example) for new in dtypes.ALL if new != old and new.kind != "c")
    candidates = (candidate for old, new in pairs for candidate in retyped(example, old, new))
    seen = {features_of(example).choices}
    for other in valid(chain(other_opsets(example), candidates), example, budget):
        if features_of(other).choices not in seen:
            seen.add(features_of(other).choices)
            yield other


def _plainness(example: Example) -> tuple[int, int]:
    choices = features_of(example).choices
    types = sum(dtypes.ALL.index(dtypes.BY_NAME[each.value]) for each in choices if each.name == "dtype")
    return -sum(int(each.value) for each in choices if each.name == "version"), types


def plainest_choices(failure: Observation, test: Test, budget: Budget) -> Observation:
    own = _plainness(failure.example)
    plainer = (test(each) for each in other_choices(failure.example, budget) if _plainness(each) < own)
    other = next(filter(None, plainer), None)
    return plainest_choices(other, test, budget) if other else failure

"""Moves a failure to the plainest operators, dtypes and opset that show it, so that one cause always gives one case."""

from collections.abc import Iterator
from itertools import chain, takewhile

from ...engine.example import Example
from ...engine.ir import dtypes
from ..baseline.failure import Failure
from ..baseline.traits import Profile
from ..budget import Budget
from .edits.drafts import vetted
from .edits.kin import stand_ins
from .edits.retyping import dtypes_in, retyped
from .edits.structure import alone
from .edits.versions import other_opsets
from .search import Test, valid


def plainest_neighbours(failure: Failure, test: Test, budget: Budget) -> Failure:
    """Where a failure needs several nodes, one may stand for any other. It becomes the plainest that will do."""
    count = len(failure.example.model.graph.nodes)
    for at in range(count if count > 1 and not failure.example.undefined else 0):
        for example in takewhile(lambda _: not budget.is_spent, stand_ins(failure.example, at)):
            if example and len(example.model.graph.nodes) == count and (plainer := test(example)):
                # The stand-in may have a bug of its own.
                lone = vetted(alone(example, [example.model.graph.nodes[at]], example.values), example)
                if lone and not test(lone):
                    failure = plainer
                    break
    return failure


def other_choices(failure: Failure, budget: Budget) -> Iterator[tuple[Example, Profile]]:
    """Other opsets, newest first, then other dtypes, plainest first."""
    example = failure.example
    pairs = ((old, new) for old in dtypes_in(example) for new in dtypes.ALL if new != old and new.kind != "c")
    drafts = (draft for old, new in pairs for draft in retyped(example, old, new))
    seen = {failure.profile.choices}
    for other, found in valid(chain(other_opsets(example), drafts), example, budget):
        if found.choices not in seen:
            seen.add(found.choices)
            yield other, found


def _plainness(found: Profile) -> tuple[int, int]:
    types = sum(dtypes.ALL.index(dtypes.BY_NAME[value]) for _, value in found.choices if value in dtypes.BY_NAME)
    return -sum(int(value) for _, value in found.choices if value.isdigit()), types


def plainest_choices(failure: Failure, test: Test, budget: Budget) -> Failure:
    while True:
        own = _plainness(failure.profile)
        plainer = (test(example) for example, found in other_choices(failure, budget) if _plainness(found) < own)
        if not (other := next(filter(None, plainer), None)):
            return failure
        failure = other

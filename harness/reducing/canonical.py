"""Moves a failure to the plainest operators, dtypes and opset that show it, so that one cause always gives one case."""

from collections.abc import Iterator
from itertools import chain, takewhile

import numpy as np

from ...engine.example import Example
from ...engine.ir import dtypes
from ...engine.ir.graph import Node
from ..baseline.features import features_of
from ..budget import UNLIMITED, Budget
from ..judging.compare import compare
from ..judging.observation import Observation
from ..judging.verdicts import PASSED, Verdict
from .passes.candidates import leaves, validate, with_leaf, with_node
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


def plainest_operator(failure: Observation, test: Test) -> Observation:
    """Replaces a lone node by Neg if the target spoils its operand. Identity may pass, as runtimes remove it."""
    example = failure.example
    node, *others = example.model.graph.nodes
    if others or failure.verdict != Verdict.VALUE or len(example.steps) > 1 or node.op in ("Identity", "Neg"):
        return failure
    # In a minimal model, an operand that does not matter holds ones.
    odd = [name for name, array in leaves(example).items() if name in node.inputs and np.any(array != 1)]
    negations = (with_node(example, node, Node("Neg", (name,), (failure.judgement.output,))) for name in odd)
    neg = next(valid(negations, example, UNLIMITED), None)
    plainer = neg and test(neg)
    return plainer if plainer and _has_same_spoiled_operand(failure, plainer) else failure


def _has_same_spoiled_operand(failure: Observation, neg: Observation) -> bool:
    """Whether a wrong result is right for the operand that Neg seems to have got. If not, there are two bugs."""
    example, [operand], [[negated]] = failure.example, neg.example.model.graph.nodes[0].inputs, neg.answer.outputs
    spoiled = validate(with_leaf(example, operand, lambda _: -np.asarray(negated)), example)
    results = zip(example.model.graph.outputs, failure.answer.outputs[0])
    return spoiled is not None and all(compare(spoiled.values[0][name], y) == PASSED for name, y in results)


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

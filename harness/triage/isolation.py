"""Takes a failing graph apart into its culprits: the smallest parts that fail, and that account for all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.example import Example
from ...engine.ir.functions import LOCAL_DOMAIN, inlined
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Tensor, Value
from ..baseline.failure import Failure
from ..budget import Budget
from ..judging.answers import against
from ..judging.judge import Judge
from ..judging.verdicts import Verdict
from ..reducing.edits import structure
from ..reducing.edits.drafts import Draft, vetted
from ..reducing.edits.kin import MOST_NODES_SWAPPED
from ..reducing.search import ISOLATING, reduce
from ..reducing.trial import Trial


def is_isolated(judge: Judge, failure: Failure) -> bool:
    example = failure.example
    return example.undefined or (len(example.model.graph.nodes) == 1 and not _hides_nodes(judge, failure))


def _hides_nodes(judge: Judge, failure: Failure) -> bool:
    return LOCAL_DOMAIN in failure.example.model.opsets and not judge.target(failure.target).keeps_functions


def culprits(judge: Judge, failure: Failure, budget: Budget) -> Iterator[Failure]:
    """Those that are found are taken out and the rest is run again, because one bug may stand in front of another."""
    current: Failure | None = failure
    while current:
        trial, example = Trial(judge, current), current.example
        found = _single_nodes(trial)
        if not any(_accounts_for(judge, each, found, current) for each in found):
            found.append(_fewest_nodes(trial, found, budget))
        for each in found:
            yield from _within_functions(judge, each, budget)
        results = {name for each in found for name in each.example.model.graph.nodes[-1].outputs if name}
        nodes = [node for node in example.model.graph.nodes if not results.isdisjoint(node.outputs)]
        rest = vetted(structure.without(example, nodes), example) if nodes and not example.undefined else None
        current = trial.fails(rest) if rest else None


def _single_nodes(trial: Trial) -> list[Failure]:
    """Each that fails by itself, in any way."""
    example = trial.original.example
    nodes = example.model.graph.nodes if len(example.model.graph.nodes) > 1 and not example.undefined else ()
    singles = list(filter(None, (vetted(structure.alone(example, [node], example.values), example) for node in nodes)))
    trial.foresee(singles)
    return list(filter(None, map(trial.fails, singles)))


def _fewest_nodes(trial: Trial, singles: Sequence[Failure], budget: Budget) -> Failure:
    whole = trial.original

    def test(example: Example) -> Failure | None:
        part = trial.fails(example)
        return part if part and _accounts_for(trial.judge, part, [*singles, part], whole) else None

    return _probed(reduce(whole, test, budget, ISOLATING), trial)


def _within_functions(judge: Judge, culprit: Failure, budget: Budget) -> list[Failure]:
    """A target that gets a local function inlined may fail in just one of its nodes."""
    example = culprit.example
    flat = vetted(Draft(inlined(example.model), example.steps), example) if _hides_nodes(judge, culprit) else None
    inner = list(culprits(judge, replace(culprit, example=flat), budget)) if flat else []
    is_smaller = inner and all(len(each.example.model.graph.nodes) <= len(example.model.graph.nodes) for each in inner)
    return inner if is_smaller else [culprit]


def _probed(failure: Failure, trial: Trial) -> Failure:
    """A runtime that hands on a wrong shape refuses whichever node comes next, each in its own words."""
    example = failure.example
    is_short = 1 < len(example.model.graph.nodes) <= MOST_NODES_SWAPPED
    if failure.judgement.verdict == Verdict.ERROR and is_short and not example.undefined:
        for probe in filter(None, (vetted(draft, example) for draft in structure.with_probe(example))):
            *_, last = probe.model.graph.nodes
            telling = Verdict.ERROR if last.op == "Concat" else Verdict.SHAPE
            if (probed := trial.fails(probe)) and probed.judgement.verdict == telling:
                lone = vetted(structure.alone(probe, [last], probe.values), probe)
                if lone and trial.passes(lone):
                    return probed
    return failure


def _accounts_for(judge: Judge, part: Failure, parts: Sequence[Failure], whole: Failure) -> bool:
    """Whether a part's failure is reason enough for that of the whole. `parts` are all that are known to fail."""
    ours, theirs = part.symptom, whole.symptom
    if ours.covers(theirs.anywhere):
        return True
    if not ours.verdict.is_wrong_result:
        return False
    # Whatever reads a result of the wrong shape or dtype may give anything, or refuse it.
    if ours.verdict != Verdict.VALUE and not theirs.verdict.is_fatal:
        return True
    return _follows_from(judge, parts, whole)


def _follows_from(judge: Judge, parts: Sequence[Failure], whole: Failure) -> bool:
    """Whether the parts' wrong results, handed on by a right runtime, give the whole's or make the model invalid."""
    example, target = whole.example, judge.target(whole.target)
    if not target.adapter or target.infers:
        return True
    scopes = list(map(dict, example.values))
    try:
        for step, scope in enumerate(scopes):
            for node in example.model.graph.nodes:
                scope.update(zip(node.outputs, evaluate_node(node, example.model, scope)))
                for part in parts:
                    scope.update(_as_computed(judge, part, node, whole, step, scope))
    except (InvalidModel, UnsupportedModel):
        return True
    return not against(example, scopes, whole.judgement.answer, target).verdict.is_finding


def _as_computed(
    judge: Judge, part: Failure, last: Node, whole: Failure, step: int, scope: dict[str, Value]
) -> dict[str, Value]:
    """What the target makes of a part that ends in this node, given the values so far."""
    own, example = {name for node in part.example.model.graph.nodes for name in node.outputs if name}, whole.example
    if own.isdisjoint(last.outputs) or part.example.model.graph.outputs.keys().isdisjoint(last.outputs):
        return {}
    nodes = example.model.graph.nodes[: example.model.graph.nodes.index(last) + 1]
    draft = structure.alone(
        example, [n for n in nodes if not own.isdisjoint(n.outputs)], [scope], slice(step, step + 1)
    )
    piece = vetted(draft, example)
    results = (
        [dict(zip(piece.model.graph.outputs, each)) for each in judge.ask(whole.target, piece).outputs] if piece else []
    )
    return {
        k: Tensor.of(v) for each in results for k, v in each.items() if k in last.outputs and isinstance(v, np.ndarray)
    }

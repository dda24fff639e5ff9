"""Takes a failing graph apart into its culprits: the smallest parts that fail, and that account for all of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.example import Example
from ...engine.ir.functions import LOCAL_DOMAIN, inlined
from ...engine.ir.graph import Node, Spelling
from ...engine.numerics.tensor import Tensor, Value
from ...engine.spelling import STRUCTURES, WRAPPERS
from ..budget import UNLIMITED, Budget
from ..judging.answers import against
from ..judging.observation import Observation
from ..judging.per_node import exposed, wrong_nodes
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import Workers
from ..reducing.passes import structure
from ..reducing.passes.candidates import Candidate, validate
from ..reducing.passes.kin import MOST_NODES_SWAPPED
from ..reducing.predicate import Predicate
from ..reducing.search import ISOLATING, Pass, reduce, valid


def has_stray_node(runner: Runner, name: str, example: Example) -> bool:
    """Looks for a failure in a graph that passed, by judging each node from the target's own inputs.

    Each wrong node is then run alone, so that the recorder sees a failure which replays. Returns whether a node was
    wrong within the graph, but in no part of it.
    """
    target, nodes = runner.workers.target(name), example.model.graph.nodes
    # With its intermediates exposed, a graph is no longer the one that an optimizer would see.
    is_chained = sum(node.op not in ("Constant", "Identity") for node in nodes) > 1
    if not (is_chained and target.adapter) or target.baseline or target.infers or example.undefined:
        return False
    seen = runner.run(name, shown := exposed(example))
    for step, outputs in enumerate([] if seen.fails else seen.answer.outputs):
        for node, scope in wrong_nodes(shown.model, shown.values[step], dict(zip(shown.model.graph.outputs, outputs))):
            sources = [each for each in nodes if not set(node.reads).isdisjoint(each.outputs)]
            parts = (
                structure.alone(example, each, [scope], slice(step, step + 1)) for each in ([node], [*sources, node])
            )
            return not any(runner.run(name, part).fails for part in valid(parts, example, UNLIMITED))
    return False


def _hides_nodes(workers: Workers, failure: Observation) -> bool:
    return LOCAL_DOMAIN in failure.example.model.opsets and not workers.target(failure.target).keeps_functions


def _plainer(predicate: Predicate, edit: Pass, budget: Budget) -> Predicate:
    """Reduces the original by one pass, for as long as none of its symptoms gets lost."""

    def test(example: Example) -> Observation | None:
        seen = predicate.fails_alike(example) and predicate.observe(example)
        is_whole = seen and all(any(own.stands_for(each) for own in seen.facets) for each in predicate.original.facets)
        return seen if is_whole else None

    return Predicate(predicate.runner, reduce(predicate.original, test, budget, [edit]), predicate.scope)


def _broken_structure(predicate: Predicate) -> Observation | None:
    """Returns the failure of the plainest nodes in a structure that the original needs, such as a local function."""
    example, needed = predicate.original.example, predicate.original.example.model.spelling & STRUCTURES
    if not needed or example.undefined:
        return None
    spellings = dict.fromkeys(needed & WRAPPERS | form for form in needed)
    wrapped = valid((structure.plainest_nodes(example, each) for each in spellings), example, UNLIMITED)
    failure = next(filter(None, map(predicate.fails, wrapped)), None)
    bare = failure and validate(structure.plainest_nodes(example, Spelling(0)), example)
    return failure if bare and predicate.passes(bare) else None


def culprits(
    predicate: Predicate, budget: Budget, is_reported: Callable[[Observation], bool] | None = None
) -> Iterator[Observation]:
    """Yields the culprits of the original. The rest then runs without them, as one bug may stand before another.

    A broken structure fails in another way for each set of nodes, so it is the only culprit if it `is_reported`.
    """
    # Under a needless spelling, each node may fail anew.
    predicate = _plainer(predicate, structure.plainer_spelling, budget)
    # A crash or a hang keeps a case of its own, or the bug would be listed as a mild one.
    if (
        is_reported
        and (broken := _broken_structure(predicate))
        and not predicate.original.verdict.is_fatal
        and is_reported(broken)
    ):
        yield broken
        return
    whole, example = predicate.original, predicate.original.example
    nodes = example.model.graph.nodes if len(example.model.graph.nodes) > 1 and not example.undefined else ()
    singles = (validate(structure.alone(example, [node], example.values), example) for node in nodes)
    found = list(filter(None, map(predicate.fails, filter(None, singles))))
    if not any(_accounts_for(predicate.runner, each, found, whole) for each in found):
        found.append(_fewest_nodes(predicate, found, budget))
    for each in found:
        # The features of a step that passes would keep a case from explaining the one that fails.
        shortest = _plainer(Predicate(predicate.runner, each, predicate.scope), structure.fewer_steps, budget)
        yield from _within_functions(predicate, shortest.original, budget)
    results = {name for each in found for name in each.example.model.graph.nodes[-1].outputs if name}
    guilty = [node for node in nodes if not results.isdisjoint(node.outputs)]
    rest = validate(structure.without(example, guilty), example) if guilty else None
    if failure := rest and predicate.fails(rest):
        yield from culprits(Predicate(predicate.runner, failure, predicate.scope), budget)


def _fewest_nodes(predicate: Predicate, singles: Sequence[Observation], budget: Budget) -> Observation:
    whole = predicate.original

    def test(example: Example) -> Observation | None:
        part = predicate.fails(example)
        return part if part and _accounts_for(predicate.runner, part, [*singles, part], whole) else None

    return _probed(reduce(whole, test, budget, ISOLATING), predicate)


def _within_functions(predicate: Predicate, culprit: Observation, budget: Budget) -> list[Observation]:
    """Returns the culprits inside a local function, for a target that gets the function inlined."""
    example, runner = culprit.example, predicate.runner
    flat = _hides_nodes(runner.workers, culprit) and validate(Candidate(inlined(example.model), example.steps), example)
    inner = list(culprits(Predicate(runner, replace(culprit, example=flat), predicate.scope), budget)) if flat else []
    is_smaller = inner and all(len(each.example.model.graph.nodes) <= len(example.model.graph.nodes) for each in inner)
    return inner if is_smaller else [culprit]


def _probed(failure: Observation, predicate: Predicate) -> Observation:
    """Returns the wrong shape behind an error, if there is one. Whichever node reads it refuses in its own words."""
    example = failure.example
    is_short = 1 < len(example.model.graph.nodes) <= MOST_NODES_SWAPPED
    if failure.verdict == Verdict.ERROR and is_short and not example.undefined:
        for probe in filter(None, (validate(candidate, example) for candidate in structure.with_probe(example))):
            *_, last = probe.model.graph.nodes
            telling = Verdict.ERROR if last.op == "Concat" else Verdict.SHAPE
            if (probed := predicate.fails(probe)) and probed.verdict == telling:
                lone = validate(structure.alone(probe, [last], probe.values), probe)
                if lone and predicate.passes(lone):
                    return probed
    return failure


def _accounts_for(runner: Runner, part: Observation, parts: Sequence[Observation], whole: Observation) -> bool:
    """Whether a part's failure is reason enough for that of the whole. `parts` are all that are known to fail."""
    ours, theirs = part.symptom, whole.symptom
    if ours.covers(theirs.anywhere) and (part.frames == whole.frames or not whole.frames):
        return True
    if not ours.verdict.is_wrong_result:
        return False
    # Whatever reads a result of the wrong shape or dtype may give anything, or refuse it.
    if ours.verdict != Verdict.VALUE and not theirs.verdict.is_fatal:
        return True
    return _follows_from(runner, parts, whole)


def _follows_from(runner: Runner, parts: Sequence[Observation], whole: Observation) -> bool:
    """Whether the parts' wrong results, handed on by a right runtime, give the whole's or make the model invalid."""
    example, target = whole.example, runner.workers.target(whole.target)
    if not target.adapter or target.infers:
        return True
    scopes = list(map(dict, example.values))
    try:
        for step, scope in enumerate(scopes):
            for node in example.model.graph.nodes:
                scope.update(zip(node.outputs, evaluate_node(node, example.model, scope)))
                for part in parts:
                    scope.update(_as_computed(runner, part, node, whole, step, scope))
    except (InvalidModel, UnsupportedModel):
        return True
    return not against(example, scopes, whole.answer, target).verdict.is_finding


def _as_computed(
    runner: Runner, part: Observation, last: Node, whole: Observation, step: int, scope: dict[str, Value]
) -> dict[str, Value]:
    """Returns what the target makes of a part that ends in this node, given the values so far."""
    own, example = {name for node in part.example.model.graph.nodes for name in node.outputs if name}, whole.example
    if own.isdisjoint(last.outputs) or part.example.model.graph.outputs.keys().isdisjoint(last.outputs):
        return {}
    nodes = example.model.graph.nodes[: example.model.graph.nodes.index(last) + 1]
    candidate = structure.alone(
        example, [n for n in nodes if not own.isdisjoint(n.outputs)], [scope], slice(step, step + 1)
    )
    piece = validate(candidate, example)
    outputs = runner.run(whole.target, piece).answer.outputs if piece else []
    results = zip(piece.model.graph.outputs, outputs[0]) if piece and outputs else ()
    return {name: Tensor.of(each) for name, each in results if name in last.outputs and isinstance(each, np.ndarray)}

"""Looks for a failure in a graph that passed as a whole, by showing its intermediates."""

from collections.abc import Iterator

from ...engine.example import Example
from ...oracles.process import Answer
from ..baseline.failure import Failure
from ..judging.answers import judge_answer
from ..judging.judge import Judge
from ..judging.stepwise import exposed, suspects
from ..reducing.edits.drafts import vetted
from ..reducing.edits.structure import alone


def is_worth_exposing(judge: Judge, name: str, example: Example) -> bool:
    """With its intermediates exposed, a graph is no longer the one that an optimizer would see."""
    target = judge.target(name)
    is_chained = sum(node.op not in ("Constant", "Identity") for node in example.model.graph.nodes) > 1
    return is_chained and bool(target.adapter) and not (target.baseline or target.infers or example.undefined)


def node_by_node(judge: Judge, name: str, example: Example, hint: Answer | None = None) -> Iterator[Failure | None]:
    """Failures that replay end to end, and None for each node that strays within the graph but in no part of it.

    `hint` is the answer to the exposed graph that came in a pack. It spares a run if it is right.
    """
    shown = exposed(example)
    if hint and not judge_answer(shown, hint, judge.target(name)).verdict.is_finding and not any(suspects(shown, hint)):
        return
    answer = judge.ask(name, shown)
    if (judgement := judge_answer(shown, answer, judge.target(name))).verdict.is_finding:
        yield Failure(name, shown, judgement)
    for node, step, scope in suspects(shown, answer):
        sources = [each for each in example.model.graph.nodes if not set(node.reads).isdisjoint(each.outputs)]
        drafts = (alone(example, part, [scope], slice(step, step + 1)) for part in ([node], [*sources, node]))
        parts = filter(None, (vetted(draft, example) for draft in drafts))
        failures = (Failure(name, part, judge.verdict(name, part)) for part in parts)
        yield next((each for each in failures if each.judgement.verdict.is_finding), None)

"""Looks for a small change under which the engine gives a target's wrong result. It is a hint, and excuses nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, INT64, NAMES
from ...engine.registry import resolve
from ..budget import Budget
from ..judging.answers import against
from ..judging.verdicts import PASSED
from ..reducing.passes.candidates import Candidate, validate, with_node
from ..reducing.passes.retyping import dtypes_in, retyped
from ..reducing.passes.values import nearby
from ..reducing.predicate import Predicate
from ..reducing.search import valid

_NARROWER = ((FLOAT64, FLOAT32), (FLOAT32, FLOAT16), (INT64, INT32), (INT64, FLOAT64), (INT32, FLOAT32))
_CONFIRMATIONS = 3


def behaves_as_if(predicate: Predicate, failing: Sequence[Example], budget: Budget) -> str:
    """Returns a change that gives the wrong result, also in larger models and on other values, or nothing."""
    own = predicate.original
    hints = _hints(predicate, own.example) if own.verdict.is_wrong_result else []
    larger = [each for each in failing if each.largest > own.example.largest]
    others = (other for each in larger[-_CONFIRMATIONS:] for other in (each, *valid(nearby(each), each, budget)))
    confirming = [_hints(predicate, each) for each in others if predicate.fails(each)] if hints else []
    return next((hint for hint in hints if confirming and all(hint in each for each in confirming)), "")


def _hints(predicate: Predicate, example: Example) -> list[str]:
    answer, target = predicate.observe(example).answer, predicate.runner.workers.target(predicate.original.target)

    def gives(changed: Example) -> bool:
        steps = [
            [
                y.astype(e.dtype) if isinstance(e, np.ndarray) and isinstance(y, np.ndarray) else y
                for y, e in zip(got, changed.expected(at))
            ]
            for at, got in enumerate(answer.outputs)
        ]
        return against(changed, changed.values, replace(answer, outputs=steps), target) == PASSED

    changes = ((words, validate(candidate, example)) for words, candidate in _changes(example))
    with np.errstate(all="ignore"):
        return [] if target.infers else [words for words, changed in changes if changed and gives(changed)]


def _changes(example: Example) -> Iterator[tuple[str, Candidate]]:
    for node in example.model.graph.nodes:
        declared = resolve(node, example.model)[1]
        for name in node.attributes:
            kept = {key: value for key, value in node.attributes.items() if key != name}
            yield f"{name} were ignored", with_node(example, node, replace(node, attributes=kept))
        for at in (at for at, name in enumerate(node.inputs) if name and declared.input(at).optional):
            inputs = (*node.inputs[:at], "", *node.inputs[at + 1 :])
            yield f"{declared.input(at).name} were ignored", with_node(example, node, replace(node, inputs=inputs))
    for old, new in (pair for pair in _NARROWER if pair[0] in dtypes_in(example)):
        yield from ((f"{NAMES[old]} were {NAMES[new]}", each) for each in retyped(example, old, new))

"""Searches for the example of a bug that is most like a real model. A minimal case often looks contrived."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, islice
from random import Random
from typing import Any

from ...engine.example import Example
from ...generators.scope import Scope
from ..baseline import layout
from ..baseline.case import ORDINARY, Case, Ordinary
from ..baseline.everyday import nearest_usage, usage
from ..baseline.features import features_of
from ..baseline.match import explains
from ..budget import UNLIMITED
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..reducing.passes import growth
from ..reducing.passes.candidates import Candidate
from ..reducing.search import valid
from ..triage.locate import Locator
from .fuzz import mutate
from .sampling import fresh_nodes, is_editable

_SECONDS, _ROUNDS, _EDITS, _RUNS, _MOST_ELEMENTS = 20, 2, 32, 6, 1024
_STEPS: tuple[Callable[[Example, Random], Iterable[Candidate]], ...] = (
    *(lambda each, _: chain(*(islice(ways, 4) for ways in growth.larger(each))), lambda each, _: growth.ordinary(each)),
    *(mutate.other_roles, mutate.other_dtype, mutate.lower_rank),
)


def _oddness(example: Example) -> tuple[int, ...]:
    return nearest_usage(example)[1], -growth.fullness(example)


def with_ordinary(runner: Runner, failure: Observation, case: Case, scope: Scope) -> tuple[Case, dict[str, Any]]:
    """Returns the case with what the search found, and the example's files if it is not the case's own."""
    possible = usage(case.signature)
    if not is_editable(case, failure.example) or (case.entry and not possible.models):
        return replace(case, ordinary=None), {}
    best, spared, random, budget = failure, list[Example](), Random(0), UNLIMITED.within(_SECONDS)

    def improved(examples: list[Example]) -> Observation:
        small = (each for each in examples if each.largest <= _MOST_ELEMENTS and scope.admits(each))
        inside = (each for each in small if any(map(features_of(each).has, case.signature.triggers)))
        for each in sorted((e for e in inside if _oddness(e) < _oddness(best.example)), key=_oddness)[:_RUNS]:
            if explains(case.accepted(""), seen := runner.run(failure.target, each), Locator(runner, seen)):
                return seen
            spared.extend([] if seen.fails else [each])
        return best

    for step in (_STEPS if possible.models else _STEPS[:2]) * _ROUNDS:
        best = improved(list(valid(islice(step(best.example, random), _EDITS), best.example, budget)))
    if possible.models and len(case.signature.ops) == 1 and nearest_usage(best.example)[1]:
        best = improved(fresh_nodes(min(case.signature.ops), scope))
    found, differences = nearest_usage(best.example)
    # The trigger stands, unless an example that meets it stops failing as it comes nearer to a real model.
    found = found if found.models or any(nearest_usage(each)[1] < differences for each in spared) else possible
    files = {} if best is failure else layout.files(best.example)
    ordinary = Ordinary(found.models, found.source, best.judgement.detail[:300] if files else "")
    return replace(case, ordinary=ordinary), {f"{ORDINARY}/{name}": data for name, data in files.items()}

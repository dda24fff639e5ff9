"""Drops from a signature what only the form of its case put there.

An operator may come in forms that no small edit connects, such as packed and separate operands, and one bug may be in
all of them. So fresh nodes of the operator are run, and a trait goes if nearly all that lack it fail as well. That
hides no other bug: where everything fails already, none could be seen.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from ...engine.example import Example
from ...generators.nodes import GENERATORS
from ...generators.scope import Scope
from ...generators.seeded import Recipe, generate
from ..compare import Verdict
from ..signature import Signature
from ..traits import profile
from .search import Failure, Test

_SAMPLES = 160
_BATCH = 32
_LEAST_EVIDENCE = 3
_FAILING_SHARE = 0.75


def widened(
    signature: Signature, failure: Failure, test: Test, verdict: Callable[[Example], Verdict], deadline: float
) -> Signature:
    [op, *others] = signature.ops
    if others or op not in GENERATORS.ops() or failure.example.undefined or not signature.triggers[0]:
        return signature
    samples = _samples(op, failure, replace(signature, triggers=(frozenset(),)), deadline)

    @cache
    def fails(example: Example) -> bool | None:
        """None if the sample says nothing either way."""
        if time.monotonic() > deadline:
            return False
        return True if test(example) else False if verdict(example) == Verdict.PASS else None

    trigger = signature.triggers[0]
    rejected = set()
    for example, traits in sorted(samples.items(), key=lambda sample: len(trigger - sample[1])):
        wider = trigger & traits
        if wider == trigger or any(wider <= each for each in rejected) or not fails(example):
            continue
        admitted = [fails(each) for each, theirs in samples.items() if wider <= theirs and not trigger <= theirs]
        failed, passed = admitted.count(True), admitted.count(False)
        # An error's own text already tells its cause from others.
        if signature.symptom.message or failed >= max(_LEAST_EVIDENCE, _FAILING_SHARE * (failed + passed)):
            trigger = wider
        elif passed > failed:
            rejected.add(wider)
    return replace(signature, triggers=(trigger, *(each for each in signature.triggers if not trigger <= each)))


def _samples(op: str, failure: Failure, reach: Signature, deadline: float) -> dict[Example, frozenset[str]]:
    """Nodes of the operator within the signature's dtypes and versions, with their traits."""
    samples = {}
    halfway = (time.monotonic() + deadline) / 2
    for first in range(0, _SAMPLES, _BATCH):
        recipes = [Recipe("node", op, 0, number) for number in range(first, first + _BATCH)]
        for example in generate(recipes, Scope(max_nodes=1)) if time.monotonic() < halfway else ():
            if isinstance(example, Example) and example.model.dialect == failure.example.model.dialect:
                found = profile(example)
                # Without elements there is nothing to get wrong, so these would count against any wider trigger.
                is_idle = f"{op}: an empty output" in found.traits - failure.profile.traits
                if reach.triggered_by(found) and not is_idle:
                    samples[example] = found.traits
    return samples

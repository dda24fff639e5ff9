"""Drops from a signature what only the form of its case put there.

An operator may come in forms that no small edit connects, such as packed and separate operands, and one bug may be in
all of them. So fresh nodes of the operator are run, and a trait goes if nearly all that lack it fail as well. That
hides no other bug: where everything fails already, none could be seen. A trait of form also goes if nothing that lacks
it was seen to pass.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from ...engine.example import Example
from ...generators.nodes import GENERATORS
from ...generators.scope import Scope
from ...generators.seeded import Recipe, generate
from ..signature import Signature
from ..traits import is_form, profile
from .search import SHRINKING, Failure, Test, candidates

_SAMPLES = 160
_BATCH = 32
_FAILING_SHARE = 0.75
_WORDS_OF_A_DISTINCT_ERROR = 8


def widened(
    signature: Signature, failure: Failure, test: Test, passes: Callable[[Example], bool], deadline: float
) -> Signature:
    trigger = signature.triggers[0]
    if not trigger:
        return signature
    # A long error text tells its cause from others better than sizes can.
    distinct = len(signature.symptom.message.split()) >= _WORDS_OF_A_DISTINCT_ERROR
    needed = frozenset() if distinct else _needed_form(failure, passes, deadline)
    samples = _samples(failure, replace(signature, triggers=(frozenset(),)), deadline)

    @cache
    def fails(example: Example) -> bool | None:
        """None if the sample says nothing either way."""
        if time.monotonic() > deadline:
            return False
        return True if test(example) else False if passes(example) else None

    def holds(wider: frozenset[str]) -> bool:
        admitted = [each for each, traits in samples.items() if wider <= traits and not trigger <= traits]
        passed = 0
        for example in () if distinct else admitted:
            passed += fails(example) is False
            if passed > (1 - _FAILING_SHARE) * len(admitted):
                return False
        return passed * _FAILING_SHARE <= (1 - _FAILING_SHARE) * sum(bool(fails(e)) for e in admitted if passed)

    for example, traits in sorted(samples.items(), key=lambda sample: len(trigger - sample[1])):
        if needed <= traits and not trigger <= traits and fails(example) and holds(trigger & traits):
            trigger &= traits
    form = frozenset(filter(is_form, trigger)) - needed
    for dropped in (form, *({trait} for trait in sorted(form))):
        if (distinct or time.monotonic() < deadline) and holds(trigger - dropped):
            trigger -= dropped
    spare = signature.triggers[0] - trigger
    others = (each - frozenset(filter(is_form, spare)) for each in signature.triggers[1:])
    triggers = dict.fromkeys([trigger, *(each for each in others if not trigger <= each)])
    return replace(signature, triggers=tuple(triggers), unless=() if distinct else signature.unless)


def _needed_form(failure: Failure, passes: Callable[[Example], bool], deadline: float) -> frozenset[str]:
    """The traits of form without which the case was seen to pass, everything else being the same."""
    own, tried = failure.profile, set[int]()
    edited = [each for edit in SHRINKING for each in candidates(failure, edit, tried, deadline)]
    lacking = [(own.traits - found.traits, example) for example, found in edited if found.ops == own.ops]
    needed: set[str] = set()
    for missing, example in sorted(lacking, key=lambda pair: len(pair[0])):
        if missing and all(map(is_form, missing)) and not missing & needed and passes(example):
            needed |= missing
    return frozenset(needed)


def _samples(failure: Failure, reach: Signature, deadline: float) -> dict[Example, frozenset[str]]:
    """Nodes of the operator within the signature's dtypes and versions, with their traits."""
    [op, *others] = reach.ops
    if others or op not in GENERATORS.ops() or failure.example.undefined:
        return {}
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

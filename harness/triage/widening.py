"""Drops from a signature what only the form of its case put there.

An operator may come in forms that no small edit connects, such as packed and separate operands, and one bug may be in
all of them. So fresh nodes of the operator are run, and a trait goes if all that lack it fail as well. That
hides no other bug: where everything fails already, none could be seen. A trait of form, unless the case was seen to
need it, also goes if anything that lacks it fails, or hardly anything that lacks it passes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product

from ...engine.example import Example
from ...generators.nodes import GENERATORS
from ...generators.scope import Scope
from ...generators.seeded import Recipe, generate
from ..baseline.failure import Failure
from ..baseline.signature import Signature
from ..baseline.traits import Kind, Profile, Trait, Traits, of_kind, profile, trait
from ..budget import Budget
from ..reducing.edits.drafts import vetted, with_node
from ..reducing.search import SHRINKING, Test, candidates
from ..reducing.trial import Trial

_SAMPLES, _ENOUGH = 128, 32
_BATCH = 16
_EVIDENCE = 3
_TRIES_IF_SLOW = 3
"""For each set of traits to go. To give up early only leaves the signature narrower."""
_FAILING_SHARE = 0.75


def widened(signature: Signature, trial: Trial, test: Test, budget: Budget) -> Signature:
    trigger, failure, passes = signature.triggers[0], trial.original, trial.passes
    if not trigger:
        return signature
    distinct = signature.is_distinct
    needed = frozenset() if distinct else _needed_form(trial, budget)
    samples = samples_of(failure, replace(signature, triggers=(frozenset(),)), budget)
    passing = set[Example]()

    @cache
    def fails(example: Example) -> bool | None:
        """None if the sample says nothing either way."""
        if not budget.is_spent and test(example):
            return True
        passing.update([example] if budget.is_spent or passes(example) else [])
        return False if example in passing else None

    def admitted(wider: Traits) -> list[Example]:
        return [each for each, traits in samples.items() if wider <= traits and not trigger <= traits]

    def all_fail(examples: list[Example]) -> bool:
        may_all_fail = len(examples) >= _EVIDENCE and passing.isdisjoint(examples)
        none_passes = may_all_fail and all(fails(each) is not False for each in examples)
        return none_passes and sum(map(bool, map(fails, examples))) >= _EVIDENCE

    def nearly_all_fail(examples: list[Example]) -> bool:
        passed = 0
        for example in examples:
            passed += fails(example) is False
            if passed > (1 - _FAILING_SHARE) * len(examples):
                return False
        return passed * _FAILING_SHARE <= (1 - _FAILING_SHARE) * sum(bool(fails(each)) for each in examples)

    tries, most_tries = Counter[Traits](), _TRIES_IF_SLOW if trial.judge.packs_for(failure.target) else math.inf
    for example, traits in sorted(samples.items(), key=lambda sample: len(trigger - sample[1])):
        tries[missing := trigger - traits] += 1
        if not missing or missing & needed or tries[missing] > most_tries:
            continue
        is_dropped_by_one = distinct or missing == of_kind(missing, Kind.FORM)
        if (is_dropped_by_one or all_fail(admitted(trigger & traits))) and fails(example):
            trigger &= traits
    form = of_kind(trigger, Kind.FORM) - needed
    for dropped in (form, *({each} for each in sorted(form))):
        if distinct or (not budget.is_spent and nearly_all_fail(admitted(trigger - dropped))):
            trigger -= dropped
    triggers = [trigger, *(each - (signature.triggers[0] - trigger) for each in signature.triggers[1:])]
    for own, others, is_listed in _other_words(failure, samples):
        failing = [profile(each).traits for each in others if fails(each)]
        # In a list, another word may mask the failure by chance.
        if len(failing) > 1 and len(failing) >= len(others) / (2 if is_listed else 1):
            triggers = [each - {own} for each in triggers]
        else:
            triggers += [
                each - {own} | (traits - failure.profile.traits) for traits in failing for each in triggers[:1]
            ]
    kept = (each for each in dict.fromkeys(triggers) if not any(other < each for other in triggers))
    return replace(signature, triggers=tuple(kept), unless=() if distinct else signature.unless)


def _other_words(failure: Failure, samples: Iterable[Example]) -> Iterator[tuple[Trait, list[Example], bool]]:
    """For each word in an attribute: its trait, the case with each other word in its place, and if it is in a list."""

    def words(value: object) -> tuple[str, ...]:
        return tuple(each for each in (value if isinstance(value, tuple) else (value,)) if isinstance(each, str))

    node = failure.example.model.graph.nodes[0]
    for name, value in node.attributes.items():
        seen = {word for each in samples for word in words(each.model.graph.nodes[0].attributes.get(name))}
        for own in dict.fromkeys(words(value)) if name != "equation" else ():
            swapped = (
                tuple(new if each == own else each for each in value) if isinstance(value, tuple) else new
                for new in sorted(seen - set(words(value)))
            )
            nodes = (replace(node, attributes={**node.attributes, name: each}) for each in swapped)
            drafts = (vetted(with_node(failure.example, node, each), failure.example) for each in nodes)
            yield (
                trait(node.op, Kind.OTHER, name, f"= {own}"),
                [each for each in drafts if each],
                len(set(words(value))) > 1,
            )


def _needed_form(trial: Trial, budget: Budget) -> Traits:
    """The traits of form without which the case was seen to pass, everything else being the same."""
    failure, own, tried = trial.original, trial.original.profile, set[int]()
    edited = [each for edit in SHRINKING for each in candidates(failure, edit, tried, budget)]
    lacking = [(own.traits - found.traits, example) for example, found in edited if found.ops == own.ops]
    needed: set[Trait] = set()
    for missing, example in sorted(lacking, key=lambda pair: len(pair[0])):
        if missing and missing == of_kind(missing, Kind.FORM) and not missing & needed and trial.passes(example):
            needed |= missing
    return frozenset(needed)


@lru_cache(maxsize=64)
def _drawn(family: str, op: str, first: int) -> list[tuple[Example, Profile]]:
    recipes = [Recipe(family, op, 0, number) for number in range(first, first + _BATCH)]
    return [(each, profile(each)) for each in generate(recipes, Scope(max_nodes=1)) if isinstance(each, Example)]


def samples_of(failure: Failure, reach: Signature, budget: Budget) -> dict[Example, Traits]:
    """Fresh nodes of the operator that have the signature's trigger, dtypes and versions, with their traits."""
    [op, *others] = reach.ops
    if others or op not in GENERATORS.ops() or failure.example.undefined:
        return {}
    samples, own = dict[Example, Traits](), failure.profile.traits
    drawing = budget.within(budget.left / 2)
    families = ("empty", "node") if any(each.feature == "an empty input" for each in own) else ("node",)
    for first, family in product(range(0, _SAMPLES, _BATCH), families):
        for example, found in _drawn(family, op, first) if len(samples) < _ENOUGH and not drawing.is_spent else ():
            # Without elements there is nothing to get wrong, so these would count against any wider trigger.
            is_idle = (
                any(each.feature == "an empty output" for each in found.traits - own) and not failure.symptom.message
            )
            if example.model.dialect == failure.example.model.dialect and reach.triggered_by(found) and not is_idle:
                samples[example] = found.traits
    return samples

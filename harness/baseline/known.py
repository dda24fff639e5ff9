"""The one place that decides whether a saved case explains a failure. When in doubt, it does not."""

import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ...oracles.targets import parse
from ..judging.verdicts import Verdict
from .case import Case, Status
from .failure import Failure
from .signature import Signature
from .traits import Kind, Traits, of_kind

_UNRELATED_FLAKES = 3


def form_for(case: Case, failure: Failure) -> Signature | None:
    """The form of the case's signature that the failure meets."""
    found = failure.profile
    form = case.signature.form_for(failure.symptom, found)
    if form is None or not case.applies_to(parse(failure.target), inherited=failure.inherited):
        return None
    # Nothing is known about the surroundings of a case that was cut short.
    unshown = found.traits.difference(*form.triggers, of_kind(found.traits, Kind.CONTENT))
    return form if case.minimal or (form.has_choices(found) and not unshown) else None


def explains(case: Case, failure: Failure, *, recurs: bool = True) -> bool:
    """A failure that does not come again by itself is explained only by its like, and explains only its like."""
    if case.pending or case.recurs != recurs:
        return False
    if recurs:
        return bool(form_for(case, failure))
    is_alike = case.signature.covers(failure.symptom) and case.signature.ops in (failure.profile.ops, frozenset())
    return is_alike and case.applies_to(parse(failure.target), inherited=failure.inherited)


def trigger_in(culprit: Failure, case: Case, reduced: Failure) -> Traits | None:
    """What has to be taken out of a failure that meets a case only once it is reduced.

    None if the case cannot be its cause, and the reducer has slid from one bug to another.
    """
    form, own = form_for(case, reduced), culprit.profile
    assert form
    if not case.minimal or form.spares(own):
        return None
    for trigger in (each for each in form.triggers if each <= reduced.profile.everything):
        needed = [each for each in reduced.profile.everything if each in trigger]
        gained = frozenset(each for each in needed if each.op in own.ops) - own.everything
        # Where the operator has changed too, its traits go by another name.
        foreign = {(each.feature, each.rung) for each in needed if each.op and each.op not in own.ops}
        shared = frozenset(each for each in own.traits if each in trigger or (each.feature, each.rung) in foreign)
        if not of_kind(gained, Kind.CONTENT | Kind.LENGTH) and (
            shared or not of_kind(frozenset(needed), ~(Kind.LINK | Kind.SPELLING))
        ):
            return shared
    return None


@dataclass(frozen=True)
class Known:
    cases: Mapping[str, tuple[Case, ...]] = field(default_factory=dict)
    """By target: those that fail on it as they did when they were saved, and those that never did so reliably."""

    def case_for(self, failure: Failure, *, recurs: bool = True) -> Case | None:
        cases = (case for case in self.cases.get(failure.target, ()) if explains(case, failure, recurs=recurs))
        return min(cases, key=lambda case: case.status != Status.ACCEPTED, default=None)

    @cached_property
    def hanging_ops(self) -> dict[str, set[frozenset[str]]]:
        """By target, the operators of each case that hangs."""
        return {
            name: {form.ops for case in cases if case.verdict == Verdict.TIMEOUT for form in case.signature.forms}
            for name, cases in self.cases.items()
        }

    def is_widespread(self, flake: Failure) -> bool:
        """Whether models with no operator in common have failed so, and none again: the model has no part in it."""
        cases = self.cases.get(flake.target, ())
        others = [case.signature.ops for case in cases if not case.recurs and case.signature.covers(flake.symptom)]
        return len(others) >= _UNRELATED_FLAKES and not flake.profile.ops.intersection(*others)

    def including(self, case: Case, targets: Iterable[str]) -> "Known":
        others = {name: (each for each in self.cases.get(name, ()) if each.name != case.name) for name in targets}
        return Known({**self.cases, **{name: (*cases, case) for name, cases in others.items()}})

    def without(self, name: str) -> "Known":
        return Known({target: tuple(c for c in cases if c.name != name) for target, cases in self.cases.items()})

    # It goes along with every task and seldom changes, so each side converts it once.
    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self.cases)


@lru_cache(maxsize=1)
def _unpickled(data: bytes) -> Known:
    return Known(pickle.loads(data))

"""The one place that decides whether a saved case explains a failure. When in doubt, it does not."""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol

from ...engine.ir.graph import Spelling
from ...engine.spelling import STRUCTURES
from ...oracles.targets import parse
from ..judging.look import is_admitted
from ..judging.observation import SITE_FRAMES, Observation
from ..judging.verdicts import Verdict
from .case import Case, Stage, Status
from .feature import Feature, Features, FeatureSet, Kind, of_kind
from .features import features_of, spelling_in
from .signature import Signature, trigger_of
from .site import Site, is_same_function

GLUE = frozenset(["Identity", "Constant", "Neg"])
"""The operators that the reducer puts in the place of a node that only gives or reads a value."""
_UNRELATED_FLAKES = 3


class Locator(Protocol):
    """Finds the part of a failure's site that takes further runs."""

    @property
    def frames(self) -> tuple[str, ...]: ...

    def is_cured_without(self, passes: Sequence[str]) -> bool: ...


@dataclass(frozen=True)
class Located:
    """The locator of a failure whose site has been found."""

    site: Site

    @property
    def frames(self) -> tuple[str, ...]:
        return self.site.frames

    def is_cured_without(self, passes: Sequence[str]) -> bool:
        return tuple(passes) == self.site.passes


def met_trigger(case: Case, failure: Observation) -> tuple[Signature, Features] | None:
    """Returns the form of the case whose symptom and trigger the failure has, with that trigger."""
    forms = [form for form in case.signature.forms if form.shows_in(failure)]
    if not forms or not _applies(case, failure):
        return None
    found = features_of(failure.example)
    for form in forms:
        if case.status == Status.NEW and case.stage == Stage.UNREDUCED and form.ops == found.ops:
            return form, frozenset()
        if (trigger := form.trigger_in(found)) is None:
            continue
        # An unaccepted case fails the run anyway, so it may stand for dtypes and versions that nobody has tried.
        if case.status == Status.NEW:
            return form, trigger
        # Nothing is known about the surroundings of a case that was cut short.
        unshown = of_kind(trigger_of(failure), ~Kind.CONTENT) - trigger if case.stage == Stage.UNREDUCED else ()
        # A setting or a hazard marks out the faulty code, also in a dtype to which the case could not be converted.
        if not (unshown or (form.untried(found) and not of_kind(trigger, Kind.SETTING | Kind.HAZARD))):
            return form, trigger
    return None


def _applies(case: Case, failure: Observation) -> bool:
    return not case.is_pending and case.applies_to(parse(failure.target), inherited=failure.inherited)


def has_site(case: Case, failure: Observation, locator: Locator | None) -> bool:
    """Whether the failure crashes in the case's function, and needs the case's passes."""
    has_frames = failure.verdict == Verdict.CRASH and case.site.frames and not case.flaky
    if has_frames and not (locator and all(map(is_same_function, locator.frames[:1], case.site.frames))):
        return False
    return not case.site.passes or bool(locator and locator.is_cured_without(case.site.passes))


def _has_operators(case: Case, failure: Observation) -> bool:
    """Whether the failure has the operators of one of the case's forms, and beside them only glue."""
    ops = features_of(failure.example).ops
    return any(form.ops <= ops <= form.ops | GLUE for form in case.signature.forms)


def _has_root_cause(case: Case, failure: Observation) -> bool:
    """Whether the case's operators raise its innermost error, in another phase or with more or fewer details."""
    if not (case.is_known_by_site and case.verdict == failure.verdict == Verdict.ERROR):
        return False
    own, theirs = case.signature.root_cause(case.detail), failure.symptom.root_cause(failure.judgement.detail)
    return bool(own and theirs) and (own <= theirs or theirs <= own) and _has_operators(case, failure)


def _site_suffices(case: Case, failure: Observation, locator: Locator | None) -> bool:
    """Whether the failure has the case's site and message, which make one bug in any operator or dtype."""
    is_alike = case.signature.shows_in(failure)
    if not ((is_alike or _has_root_cause(case, failure)) and _applies(case, failure)):
        return False
    has_ops = case.status == Status.NEW and case.signature.ops - GLUE <= set(failure.example.model.ops)
    if case.site.passes and (has_ops or case.verdict == Verdict.ERROR):
        return True
    if is_alike and case.is_known_by_message and not failure.frames:
        return _has_operators(case, failure)
    if not case.is_known_by_site:
        return False
    frames = locator.frames if locator and (failure.verdict == Verdict.CRASH or not failure.frames) else failure.frames
    return frames[:SITE_FRAMES] == case.site.frames[:SITE_FRAMES]


def explains(case: Case, failure: Observation, locator: Locator | None = None) -> bool:
    """Whether the failure is the case's bug. Without a locator, a site that takes further runs never matches."""
    is_met = case.recurs and (_site_suffices(case, failure, locator) or met_trigger(case, failure))
    return bool(is_met) and has_site(case, failure, locator)


def may_explain(case: Case, failure: Observation) -> bool:
    """Whether the case explains the failure if further runs show that their sites are the same."""
    return explains(case, failure, Located(case.site))


def explains_flake(case: Case, failure: Observation) -> bool:
    """Whether the case is a like failure that did not come again by itself either."""
    has_ops = case.signature.ops in (features_of(failure.example).ops, frozenset())
    return not case.recurs and has_ops and case.signature.shows_in(failure) and _applies(case, failure)


def _counterparts(feature: Feature, own: FeatureSet) -> set[Feature]:
    """Returns a reduced example's feature under the names that it had before the reducer changed its operator."""
    if feature.op in (*own.ops, ""):
        return {feature}
    # Any operand may have become that of Identity or Neg.
    is_handed_on = feature.op in GLUE and feature.kind == Kind.CONTENT
    operands = {each.operand for each in own.features} if is_handed_on else {feature.operand}
    return {feature._replace(op=op, operand=operand) for op in own.ops for operand in operands}


def trigger_behind(culprit: Observation, case: Case, reduced: Observation) -> Features | None:
    """Returns the features to edit out of a failure that meets a case only once it is reduced.

    It is None if the case cannot be the failure's cause, and the reducer has slid from one bug to another.
    """
    met, own = met_trigger(case, reduced), features_of(culprit.example)
    if not met or not case.is_minimal or met[0].spares(own) or not is_admitted(culprit.judgement.look, met[0].looks):
        return None
    trigger = met[1]
    gained = own.lacks(each for each in trigger if each.op in own.ops)
    shared = frozenset(named for each in trigger for named in _counterparts(each, own) if own.has([named]))
    is_needed = shared or not of_kind(trigger, ~(Kind.LINK | Kind.SPELLING))
    return shared if is_needed and not of_kind(gained, Kind.CONTENT | Kind.LENGTH) else None


def broken_spelling(case: Case) -> Spelling:
    """Returns the structure in which the case shows the plainest nodes to fail, if there is one."""
    return spelling_in(case.signature.triggers[0]) & STRUCTURES if case.signature.ops <= GLUE else Spelling(0)


@dataclass(frozen=True)
class Known:
    cases: Mapping[str, tuple[Case, ...]] = field(default_factory=dict)
    """By target, the cases that fail on it as they did when they were saved, and those that never did so reliably."""

    def of(self, failure: Observation) -> list[Case]:
        """Returns the cases with the failure's target and verdict, the accepted ones first."""
        cases = (case for case in self.cases.get(failure.target, ()) if case.verdict == failure.verdict)
        return sorted(cases, key=lambda case: case.status != Status.ACCEPTED)

    def case_for(self, failure: Observation, locator: Locator | None = None) -> Case | None:
        return next((case for case in self.of(failure) if explains(case, failure, locator)), None)

    def case_for_flake(self, failure: Observation) -> Case | None:
        return next((case for case in self.of(failure) if explains_flake(case, failure)), None)

    def is_widespread(self, flake: Observation) -> bool:
        """Whether models with no operator in common have each failed like this once, so that no model is the cause."""
        others = [each.signature.ops for each in self.of(flake) if not each.recurs and each.signature.shows_in(flake)]
        return len(others) >= _UNRELATED_FLAKES and not set(flake.example.model.ops).intersection(*others)

    @property
    def broken_spellings(self) -> frozenset[Spelling]:
        """The structures that new cases show to fail around the plainest nodes."""
        new = (case for cases in self.cases.values() for case in cases if case.status == Status.NEW)
        return frozenset(filter(None, (broken_spelling(case) for case in new if case.is_minimal)))

    def including(self, case: Case, targets: Iterable[str]) -> "Known":
        others = {name: (each for each in self.cases.get(name, ()) if each.name != case.name) for name in targets}
        return Known({**self.cases, **{name: (*cases, case) for name, cases in others.items()}})

    def without(self, *names: str) -> "Known":
        return Known({target: tuple(c for c in cases if c.name not in names) for target, cases in self.cases.items()})

    # It goes along with every task and seldom changes, so each side converts it once.
    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self.cases)


@lru_cache(maxsize=1)
def _unpickled(data: bytes) -> Known:
    return Known(pickle.loads(data))

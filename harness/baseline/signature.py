"""A case's signature: its symptom, and the features that the failure needs."""

from dataclasses import dataclass, fields, replace
from typing import Any

from ...engine.ir.graph import bare
from ..judging.look import is_admitted
from ..judging.observation import Observation
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from .feature import Features, FeatureSet, Kind, in_steps, of_kind
from .features import features_of
from .site import functions_in


def trigger_of(failure: Observation) -> Features:
    """Returns the features of a reduced failure, less those that follow from the others or only make it show."""
    found = features_of(failure.example)
    # Any values and sizes will do that reach a hazard.
    incidental = Kind.CONTENT | Kind.SIZE if of_kind(found.trigger, Kind.HAZARD) else Kind(0)
    links = {each[:2] for each in of_kind(found.trigger, Kind.LINK)}
    handed_on = {each for each in of_kind(found.trigger, Kind.CONTENT) if each[:2] in links}
    return of_kind(found.trigger, ~incidental) - handed_on


@dataclass(frozen=True)
class Common:
    """What the failures of one bug have in common, whatever their ordinary sizes and values are."""

    needs: Features
    admits: Features
    """The other features that its minimal examples have had. A failure that needs any more is another bug."""

    def is_met_by(self, found: FeatureSet) -> bool:
        return found.has(self.needs) and all(f.is_ordinary for f in found.coarse - in_steps(self.needs | self.admits))


@dataclass(frozen=True, kw_only=True)
class Signature(Symptom):
    ops: frozenset[str]
    functions: tuple[str, ...] = ()
    """The functions that raised an error."""
    triggers: tuple[Features, ...] = (frozenset(),)
    """The failure needs all the features of one of these."""
    common: Common | None = None
    """It is there if the sizes and values in the triggers are only some of those that make the bug show."""
    unless: tuple[Features, ...] = ()
    """With all the features of one of these, the case passed."""
    choices: Features = frozenset()
    """The dtypes and operator versions with which the case failed."""
    spared: Features = frozenset()
    """Those with which it did not."""
    passed: Features = frozenset()
    """Those of `spared` with which it passed, and was not merely refused."""
    looks: frozenset[str] = frozenset()
    """How its wrong results have looked. It is empty if too few were seen to tell."""
    also: tuple["Signature", ...] = ()
    """The other forms in which the same cause was seen, such as related operators."""

    @staticmethod
    def of(failure: Observation, **changes: Any) -> "Signature":
        """Returns the signature of one failure as it is, but for `changes`."""
        found = features_of(failure.example)
        own: dict[str, Any] = {"ops": found.ops, "triggers": (trigger_of(failure),), "choices": found.choices}
        own["functions"] = functions_in(failure.frames) if failure.verdict == Verdict.ERROR else ()
        return Signature(**{each.name: getattr(failure.symptom, each.name) for each in fields(Symptom)} | own | changes)

    @property
    def forms(self) -> tuple["Signature", ...]:
        return self, *self.also

    @property
    def other_ops(self) -> list[str]:
        return sorted({bare(op) for form in self.also for op in form.ops - self.ops})

    @property
    def is_narrowing(self) -> bool:
        """Whether float64 alone is slightly off, as it is where a step is taken in float32."""
        return self.slight and {each.value for each in self.choices if "float" in each.value} == {"float64"}

    def shows_in(self, failure: Observation) -> bool:
        """Whether a failure has this symptom or a milder one, looks alike, and comes from no other function."""
        own, theirs = functions_in(self.functions), functions_in(failure.frames)
        is_elsewhere = own and theirs and own != theirs
        return self.covers(failure.symptom) and is_admitted(failure.judgement.look, self.looks) and not is_elsewhere

    def trigger_in(self, found: FeatureSet) -> Features | None:
        """Returns a trigger that an example meets, unless the case was seen to pass on such examples."""
        if self.ops != found.ops or self.spares(found):
            return None
        common = self.common.needs if self.common and self.common.is_met_by(found) else None
        return next(filter(found.has, self.triggers), common)

    def failing_with(self, choices: Features) -> "Signature":
        return replace(self, choices=self.choices | choices, spared=self.spared - choices, passed=self.passed - choices)

    def untried(self, found: FeatureSet) -> Features:
        """Returns the example's dtypes and versions with which the case was not seen to fail."""
        # Not every version of an operator has every type parameter.
        slots = {each[:3] for each in self.choices} - {each[:3] for each in found.choices & self.choices}
        return frozenset(each for each in found.choices if each[:3] in slots)

    def spares(self, found: FeatureSet) -> bool:
        """Whether the case was seen not to fail on such an example, so that a failure there has another cause."""
        # Each choice was tried by itself: two dtypes that both pass may fail when they are mixed.
        untried = self.untried(found)
        return any(map(found.has, self.unless)) or (len(untried) <= len(self.ops) and bool(untried & self.spared))

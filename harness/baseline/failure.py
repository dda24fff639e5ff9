"""An example on which a target fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...engine.example import Example
from ..judging import blame
from ..judging.judge import Judge
from ..judging.symptom import Symptom, symptom
from ..judging.verdicts import Judgement
from .traits import Profile, profile


@dataclass(frozen=True, eq=False)
class Failure:
    target: str
    example: Example
    judgement: Judgement
    inherited: bool = False
    """Whether the target is an optimizer, and the runtime below it was seen to fail alike."""

    @cached_property
    def symptom(self) -> Symptom:
        return symptom(self.judgement, self.example)

    @cached_property
    def profile(self) -> Profile:
        return profile(self.example)

    @property
    def facets(self) -> list["Failure"]:
        """One failure for each symptom among the wrong outputs, so that none hides behind another."""
        facets = [self]
        for other in (replace(self, judgement=each) for each in self.judgement.others):
            if not any(each.symptom.covers(other.symptom) for each in facets):
                facets.append(other)
        return facets

    def among(self, facets: Sequence["Failure"]) -> "Failure":
        """This facet, with the others beside it."""
        others = tuple(replace(each.judgement, others=()) for each in facets if each is not self)
        return replace(self, judgement=replace(self.judgement, others=others))

    def examined(self, judge: Judge) -> "Failure":
        """With `inherited` found out."""
        is_inherited = bool(blame.inherited(judge, self.target, self.example, self.judgement))
        return self if is_inherited == self.inherited else replace(self, inherited=is_inherited)

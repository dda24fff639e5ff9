"""What one execution of an example on a target showed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...engine.example import Example
from ...engine.ir.functions import inlined
from ...engine.spelling import WRAPPERS
from ...oracles.process import OUT_OF_MEMORY, Answer
from .symptom import Symptom, symptom
from .verdicts import Judgement, Verdict

SITE_FRAMES = 2
"""A site is a frame together with its caller, since one helper may serve many kernels."""
LOST = "unsupported"
"""The ending of a model that a target refuses, though it once ran it."""


def parts_of(example: Example) -> set[object]:
    """Returns a model's operators, those inside its functions, and the structures that are wrapped around them."""
    return {*example.model.ops, *inlined(example.model).ops, *(example.model.spelling & WRAPPERS)}


@dataclass(frozen=True, eq=False)
class Observation:
    target: str
    example: Example
    judgement: Judgement
    answer: Answer = field(default_factory=Answer, repr=False)
    inherited: bool = False
    """Whether the target is an optimizer, and the runtime below it fails in the same way."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def fails(self) -> bool:
        return self.verdict.is_finding

    @property
    def is_costly(self) -> bool:
        """Whether the target ran until its time or its memory was used up."""
        return self.verdict == Verdict.TIMEOUT or self.answer.ending == OUT_OF_MEMORY

    @property
    def frames(self) -> tuple[str, ...]:
        return tuple(self.answer.frames[:SITE_FRAMES])

    @cached_property
    def symptom(self) -> Symptom:
        return symptom(self.judgement, self.example, self.answer.ending)

    @property
    def facets(self) -> list["Observation"]:
        """One observation for each symptom among the wrong outputs, so that none hides behind another."""
        facets = [self]
        for other in (replace(self, judgement=each) for each in self.judgement.others):
            if not any(each.symptom.covers(other.symptom) for each in facets):
                facets.append(other)
        return facets

    def beside(self, facets: Sequence["Observation"]) -> "Observation":
        """Returns this facet with exactly these others beside it."""
        others = tuple(replace(each.judgement, others=()) for each in facets if each is not self)
        return replace(self, judgement=replace(self.judgement, others=others))

    def stands_for(self, other: "Observation") -> bool:
        """Whether the other failure has this one's symptom and site. Without frames, the model's parts are the site."""
        if self.target != other.target or not self.symptom.covers(other.symptom):
            return False
        if self.frames and other.frames:
            return self.frames == other.frames
        return not parts_of(self.example).isdisjoint(parts_of(other.example))

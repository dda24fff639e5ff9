"""Receives every failure from a `Runner`, and sees to it that a case stands for it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

from ...engine.example import Example
from ...generators.seeded import Origin
from ..baseline.case import Stage
from ..baseline.match import Known
from ..judging.observation import Observation
from ..judging.workers import Workers
from .causes import Match, Unsaved
from .describe import pending


@dataclass
class Recorder:
    """One serves one example of a search, one step of triage, or one replay."""

    workers: Workers
    targets: Collection[str]
    """The targets of the run. The failures of a witness or of an earlier release are not findings."""
    known: Known
    save: Callable[[Unsaved], object]
    is_kept: Callable[[Observation], bool] = lambda _: False
    """Whether the case under triage or replay stands for a failure."""
    origins: Mapping[Example, Origin | None] | None = None
    causes: defaultdict[str, list[tuple[Observation, Match | Unsaved]]] = field(
        default_factory=partial(defaultdict, list)
    )
    """By target."""

    @property
    def matches(self) -> list[Match]:
        return [cause for found in self.causes.values() for _, cause in found if isinstance(cause, Match)]

    def __call__(self, failure: Observation) -> None:
        if failure.target not in self.targets:
            return
        causes, unexplained = self.causes[failure.target], []
        for facet in failure.facets:
            if self.is_kept(facet) or any(isinstance(c, Unsaved) and kept.stands_for(facet) for kept, c in causes):
                continue
            if case := self.known.case_for(facet):
                causes.append((facet, Match.of(case, failure)))
            else:
                unexplained.append(facet)
        if unexplained:
            first = unexplained[0].beside(unexplained)
            self.save(unsaved := pending(self.workers, first, Stage.RAW, (self.origins or {}).get(first.example)))
            causes += [(facet, unsaved) for facet in unexplained]

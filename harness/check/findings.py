"""Turns the failures that `check` meets into cases."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...engine.ir.graph import Node
from ..baseline.case import Case, Stage
from ..baseline.features import is_opaque
from ..baseline.layout import files
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..reporting.events import Noted
from ..reporting.tally import Tally
from ..running.job import Job
from ..running.review import Review
from ..running.session import Failed, Session
from ..triage.causes import Match, Unsaved
from ..triage.confirm import again
from ..triage.describe import pending, unreduced
from ..triage.locate import Locator

_LARGEST_KEPT = 2**24


def place_of(nodes: Sequence[Node]) -> str:
    return f"at {nodes[0]}" if len(nodes) == 1 else f"between {nodes[0]} and {nodes[-1]}"


class Findings:
    def __init__(self, session: Session, job: Job) -> None:
        self.session, self._review, self.runner = session, Review(session), Runner(job.workers, self._note)
        self._met: list[Observation] = []
        self._explained: list[Observation] = []

    def _note(self, failure: Observation) -> None:
        if failure.target in self.session.targets and not any(each.stands_for(failure) for each in self._met):
            self._met.append(failure)

    def explain(self, failure: Observation, nodes: Sequence[Node], is_new: Callable[[Case], bool]) -> list[Case]:
        """Records the failure of these nodes, reduces it, and says where in the model that is."""
        session, name, example = self.session, failure.target, failure.example
        self._explained.append(failure)
        refs = session.count(Tally(), [Failed(name, failure.verdict, [self._cause(failure)])]) + self._review.drain()
        settled = {each.case.name: each for each in refs if not each.case.is_pending and each.folder.exists()}
        for case, folder, _ in (each for each in settled.values() if is_new(each.case)):
            detail = failure.judgement.detail[:200]
            session.emit(Noted(f"{name} first goes wrong {place_of(nodes)}: {detail} (case {case.name})"))
            is_own = case.run == session.report.run and not case.measured and not (folder / "unreduced").exists()
            if is_own and example.largest <= _LARGEST_KEPT:
                session.folders.store.attach(case, {f"unreduced/{path}": data for path, data in files(example).items()})
        return [each.case for each in settled.values()]

    def _cause(self, failure: Observation) -> Match | Unsaved:
        if not is_opaque(failure.example):
            return pending(self.runner.workers, failure, Stage.RAW)
        self._review.prepare_for(failure)
        if case := self.session.folders.known.case_for(failure, locator := Locator(self.runner, failure)):
            return Match(case, failure.target)
        record = unreduced(self.runner.workers, failure, measured=not failure.example.undefined)
        return replace(record, case=replace(record.case, site=locator.site))

    def explain_the_rest(self) -> None:
        """Records the failures that came and went. The steady ones have been weighed against the whole model."""
        for failure in [each for each in self._met if not any(other.stands_for(each) for other in self._explained)]:
            if not again(self.runner, failure):
                self.explain(failure, failure.example.model.graph.nodes, lambda _: True)

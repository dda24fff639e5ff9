"""Turns the failures that `check` meets into cases."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...engine.example import Example
from ...engine.ir.graph import Node
from ..baseline.case import Case, Stage
from ..baseline.features import is_opaque
from ..baseline.layout import files
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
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
        self._excused: list[Example] = []
        self._blamed: defaultdict[str, set[Node]] = defaultdict(set)
        self._named: set[tuple[str, str]] = set()
        self.within_limit: set[str] = set()
        """The targets whose outputs all meet the user's limit."""

    def _note(self, failure: Observation) -> None:
        if failure.target not in self.session.targets:
            return
        # An optimizer's baseline runs an excused example again. Only a crash or a hang is news then.
        is_excused = failure.example in self._excused and not failure.verdict.is_fatal
        alike = (each for each in self._met if each.example.model.ops == failure.example.model.ops)
        if not is_excused and not any(each.stands_for(failure) for each in alike):
            self._met.append(failure)

    def explain(self, failure: Observation, nodes: Sequence[Node]) -> list[Case]:
        """Records the failure of these nodes, reduces it, and says where in the model that is."""
        session, name, example = self.session, failure.target, failure.example
        self._explained.append(failure)
        self._blamed[name].update(nodes)
        refs = session.count(Tally(), [Failed(name, failure.verdict, [self._cause(failure)])])
        settled = {each.case.name: each for each in self._review.drain(refs)}
        for case, folder, _ in (each for each in settled.values() if (name, each.case.name) not in self._named):
            self._named.add((name, case.name))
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

    def excuse(self, example: Example) -> None:
        """Withdraws what a target answered to an example: the answer is a right one too, or is dealt with."""
        self._excused.append(example)
        self._met = [each for each in self._met if each.example is not example]

    def explain_the_rest(self) -> None:
        """Records each crash and each failure that came and went. A steady one outside the model gets a note."""
        for failure in list(self._met):
            nodes = failure.example.model.graph.nodes
            if any(each.stands_for(failure) for each in self._explained):
                continue
            if failure.verdict.is_fatal or not again(self.runner, failure):
                self.explain(failure, nodes)
                continue
            self._explained.append(failure)
            if self._blamed[failure.target].isdisjoint(nodes):
                is_slight = failure.verdict == Verdict.VALUE and failure.target in self.within_limit
                where = "within your limit" if is_slight else "only in isolation"
                text = f"gives {failure.verdict} {place_of(nodes)}, but {where}: {failure.judgement.detail[:200]}"
                self.session.emit(Noted(f"{failure.target} {text}"))

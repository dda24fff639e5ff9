"""Keeps the folders of cases during a run: saves what is found, each cause once, and takes away what is replaced."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from ..baseline.case import Case, Status
from ..baseline.failure import Failure
from ..baseline.known import Known, explains
from ..baseline.store import Store
from ..files import ensure_writable
from ..judging.blame import ENGINE
from ..reporting.bugs import group
from ..reporting.events import Sighting
from ..triage.causes import Finding, Hit
from .plan import Plan

_ROUGH_CASES_OF_A_KIND = 4


class Keeper:
    def __init__(self, plan: Plan, run: str) -> None:
        self._run, self._around, self.known = run, Path(plan.around).name, Known()
        self._stores = [
            Store(each) for each in dict.fromkeys(Path(f).resolve() for f in (plan.cases, plan.save_in) if f)
        ]
        self.store = self._stores[-1]
        """The only one that is written to."""
        ensure_writable(self.store.folder)
        self.store.sweep()
        self._folders: dict[str, Path] = {}
        self._own: dict[str, Failure] = {}
        self._successors: dict[str, Case] = {}
        self._rough: defaultdict[Hashable, list[Case]] = defaultdict(list)

    def cases(self) -> list[Case]:
        """Of two with one name, that in `cases` counts: it has been moved there."""
        found = {case.name: (case, store) for store in reversed(self._stores) for case in store.cases()}
        self._folders = {name: store.folder / name for name, (_, store) in found.items()}
        cases = [case for case, _ in found.values()]
        # The bug whose fix is in question excuses nothing.
        doubted = (
            next((bug.cases for bug in group(cases) if self._around in (c.name for c in bug.cases)), ())
            if self._around
            else ()
        )
        return [replace(c, status=Status.NEW) if c in doubted and c.status == Status.ACCEPTED else c for c in cases]

    def folder(self, case: Case) -> Path:
        return self._folders.get(case.name) or self.store.folder / case.name

    def may_change(self, case: Case) -> bool:
        return self.folder(case).parent == self.store.folder

    def sighting(self, case: Case, target: str) -> Sighting:
        return Sighting(case, self.folder(case), ENGINE if case.target == ENGINE else target)

    def keep(self, cause: Hit | Finding) -> Case:
        """The saved case that stands for a cause."""
        if isinstance(cause, Hit):
            return self._successors.get(cause.case.name, cause.case)
        case, failure = replace(cause.case, run=self._run), cause.failure
        if case.pending:
            return self.store.add(case, cause.files)
        if twin := self.known.case_for(failure, recurs=case.recurs):
            return twin
        # A case that is not minimal explains little, so there would be no end of them.
        alike = [] if case.minimal else self._rough[failure.target, case.signature.ops, case.verdict]
        if len(alike) >= _ROUGH_CASES_OF_A_KIND:
            return self._successors.get(alike[-1].name, alike[-1])
        kept = self.store.add(
            case, cause.files, lambda other: explains(other, failure, recurs=case.recurs), self._folders
        )
        alike.append(kept)
        releases = (
            name for name, said in kept.answers.items() if said["verdict"] == kept.verdict and kept.is_about(name)
        )
        self.known = self.known.including(kept, {failure.target, *kept.agreeing, *releases})
        if kept.signature is case.signature and kept.recurs:
            # Less the process's history, which would add up over a night.
            answer = replace(failure.judgement.answer, history=())
            self._own[kept.name] = replace(failure, judgement=replace(failure.judgement, answer=answer, others=()))
        return kept

    def superseded_by(self, cause: Finding, case: Case) -> Iterator[Path]:
        """Had the smaller case come first, the larger would have counted as a hit on it. The order must not matter."""
        for name, failure in list(self._own.items()) if case.name in self._own else ():
            if name != case.name and failure.target == cause.failure.target and explains(case, failure):
                del self._own[name]
                self._successors = {k: case if v.name == name else v for k, v in self._successors.items()}
                self._successors[name], self.known = case, self.known.without(name)
                yield self.store.folder / name

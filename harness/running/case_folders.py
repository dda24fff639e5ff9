"""Keeps the folders of cases during a run. It saves each cause once, and knows which cases explain failures."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...engine.ir.graph import bare
from ..baseline.case import CASE_FILE, Case, Stage, Status, case_name, read_case, whereabouts
from ..baseline.match import Known, Located, explains, explains_flake
from ..baseline.store import Store
from ..files import ensure_writable
from ..judging.blame import ENGINE
from ..judging.observation import Observation
from ..reporting.bugs import group
from ..reporting.events import CaseRef
from ..triage.causes import Match, Unsaved
from .config import Config


class CaseFolders:
    def __init__(self, config: Config, run: str) -> None:
        self._run, self._around, self.known = run, whereabouts(Path(config.around)) if config.around else None, Known()
        self.doubted: set[str] = set()
        """The cases of the bug whose fix is in question. They excuse nothing."""
        folders = dict.fromkeys(Path(each).resolve() for each in (config.cases, config.save_in) if each)
        self._stores = list(map(Store, folders))
        self.store = self._stores[-1]
        """The only one that is written to."""
        ensure_writable(self.store.folder)
        self.store.sweep()
        self._folders: dict[str, Path] = {}
        self._own: dict[str, tuple[Observation, Located]] = {}
        self._successors: dict[str, Case] = {}

    def cases(self) -> list[Case]:
        """Returns the saved cases. Of two with one name, that in `--cases` counts, since it was moved there."""
        found = {case.name: (case, store) for store in reversed(self._stores) for case in store.cases()}
        self._folders = {name: store.folder / case.path for name, (case, store) in found.items()}
        cases = [case for case, _ in found.values()]
        if self._around and self._around.name not in found and (self._around / CASE_FILE).exists():
            self._folders[self._around.name] = self._around
            cases.append(read_case(self._around))
        for bug in group(cases) if self._around else ():
            names = {case.name for case in bug.cases}
            self.doubted |= names if self._around and self._around.name in names else set()
        doubted = {case.name for case in cases if case.status == Status.ACCEPTED} & self.doubted
        return [replace(case, status=Status.NEW) if case.name in doubted else case for case in cases]

    def folder(self, case: Case) -> Path:
        return self._folders.get(case.name) or self.store.folder / case.name

    def may_change(self, case: Case) -> bool:
        return self.folder(case) == self.store.folder / case.path

    def ref(self, case: Case, target: str) -> CaseRef:
        return CaseRef(case, self.folder(case), ENGINE if case.target == ENGINE else target)

    def keep(self, cause: Match | Unsaved) -> Case:
        """Returns the saved case that stands for a cause, and saves the cause if there is none."""
        if isinstance(cause, Match):
            return self._with_operator(self.successor(cause.case), cause)
        case, failure, located = replace(cause.case, run=self._run), cause.failure, Located(cause.case.site)
        if case.is_pending:
            return self.store.add(case, cause.files)
        if case.stage == Stage.GENERALIZED:
            if case.name in self._successors:
                return self._successors[case.name]
            self.store.improve(case := replace(case, seen_in=self._current(case, failure.target).seen_in))
            return self._know(case, failure)

        def is_twin(other: Case) -> bool:
            return explains(other, failure, located) if case.recurs else explains_flake(other, failure)

        if twin := next(filter(is_twin, self.known.of(failure)), None):
            return twin
        case = replace(case, name=case_name(case.target, case.signature, run=self._run))
        kept = self.store.add(case, cause.files, is_twin, self._folders)
        if kept.signature is case.signature and kept.recurs:
            # The histories of processes would add up over a night.
            self._own[kept.name] = replace(failure, answer=replace(failure.answer, history=())), located
        return self._know(kept, failure)

    def _current(self, case: Case, target: str) -> Case:
        return next((each for each in self.known.cases.get(target, ()) if each.name == case.name), case)

    def _with_operator(self, case: Case, match: Match) -> Case:
        """Notes the match's operator in one of the run's cases, since one site may serve several operators."""
        if self.is_own(case) and len(match.ops) == 1:
            case, op = self._current(case, match.target), bare(match.ops[0])
            if op not in (*case.ops, *case.seen_in):
                self.store.improve(case := replace(case, seen_in=(*case.seen_in, op)))
                self._know(case, self._own[case.name][0])
        return case

    def _know(self, case: Case, failure: Observation) -> Case:
        releases = (name for name, each in case.answers.items() if each["verdict"] == case.verdict)
        self.known = self.known.including(case, {failure.target, *case.agreeing, *filter(case.is_about, releases)})
        return case

    def successor(self, case: Case) -> Case:
        return self._successors.get(case.name, case)

    def is_own(self, case: Case) -> bool:
        return case.name in self._own

    def superseded_by(self, case: Case) -> Iterator[Path]:
        """Yields the run's cases that this one explains. Had it come first, they would have been hits on it."""
        # A new case stands for dtypes that it was not tried in, but it must not replace a finding in one of them.
        target, strict = self._own[case.name][0].target, case.accepted("")
        for name, (failure, located) in list(self._own.items()):
            is_alike = failure.target == target and failure.symptom.nan == case.signature.nan
            if name != case.name and is_alike and explains(strict, failure, located):
                del self._own[name]
                self._successors = {k: case if v.name == name else v for k, v in self._successors.items()}
                self._successors[name], self.known = case, self.known.without(name)
                yield self.store.folder / name

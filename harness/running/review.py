"""Replays the saved cases during a run, since only a case that still fails explains anything."""

from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import inf

from ...engine.ir.graph import bare
from ...oracles.process import Answer
from ...oracles.targets import parse
from ..baseline.case import Case, Stage, Status
from ..baseline.match import GLUE
from ..baseline.replay import Replayed, Saved, State, as_fixed, is_covered, is_on_another_cpu, open_saved
from ..budget import UNLIMITED
from ..errors import BadInput
from ..judging.blame import ENGINE, with_stand_ins
from ..judging.observation import LOST, Observation, parts_of
from ..judging.verdicts import Judgement, Verdict
from ..reporting.events import CaseRef, Noted, Passed, Sighted
from ..text import count
from ..triage.causes import Unsaved
from ..triage.recheck import recheck
from ..triage.since import shares
from .job import Context, Job
from .session import Session


class Review:
    def __init__(self, session: Session) -> None:
        self._session, self._folders, self._watched = session, session.folders, with_stand_ins(session.targets)
        self._left = {case.name: case for case in self._folders.cases() if self._targets_of(case)}

    def _targets_of(self, case: Case) -> list[str]:
        if case.is_pending:
            return [name for name in self._watched if name == case.target and self._folders.may_change(case)]
        names = [name for name in self._watched if case.applies_to(parse(name))]
        # An optimizer's failure is inherited only if the runtime below fails alike, so that replay serves both.
        return [n for n in names if case.applies_to(parse(n), inherited=False) or parse(n).baseline_name not in names]

    def answer_for(self, ops: Collection[str], seconds: float = inf) -> None:
        """Replays the cases of these operators, or all if there are none, and reports what has become of each."""
        names = set(map(bare, ops))
        chosen = [case for case in self._left.values() if not names or not names.isdisjoint(case.ops)]
        self._replay(sorted(chosen, key=lambda case: case.verdict == Verdict.TIMEOUT), seconds, is_answering=True)

    def prepare_for(self, failure: Observation) -> None:
        """Replays the other cases that may explain a failure."""
        parts = parts_of(failure.example)

        def is_related(case: Case) -> bool:
            has_site = case.site.frames and case.signature.covers(failure.symptom)
            return bool(has_site) or any(form.ops <= GLUE or parts & form.ops for form in case.signature.forms)

        self._replay([case for case in self._left.values() if not case.is_pending and is_related(case)], inf, False)

    def drain(self, causes: Sequence[CaseRef] = ()) -> list[CaseRef]:
        """Triages all that waits, in this process. Returns the cases that came of `causes`, or else all that came."""
        own, others = list(causes), list[CaseRef]()
        while record := self._session.queue.take():
            self.prepare_for(record.failure)
            refs = own if any(each.case.name == record.case.name for each in own) else others
            self._session.triage(record, refs.extend)
            self._session.check_stopped()
        own = [self._folders.ref(self._folders.successor(each.case), each.target) for each in own]
        settled = ([r for r in refs if not r.case.is_pending and r.folder.exists()] for refs in (own, others))
        return next(filter(None, settled), [])

    def _replay(self, cases: Sequence[Case], seconds: float, is_answering: bool) -> None:
        session, opened = self._session, filter(None, (self._opened(self._left.pop(case.name)) for case in cases))
        pairs = [(saved, name) for saved in opened if saved.case for name in self._targets_of(saved.case)]
        doubted = self._folders.doubted if is_answering else None
        width = min(session.executor.width - session.running, len(pairs))
        tasks = [partial(_replay_all, pairs[at::width], session.context, seconds, doubted) for at in range(width)]
        parts = session.results(tasks)
        replays = [(saved, parts[at % width][at // width]) for at, (saved, _) in enumerate(pairs)]
        for saved, group in groupby(replays, lambda pair: pair[0]):
            own = [each for _, each in group]
            for each in filter(None, own):
                above = (name for name in self._watched if parse(name).baseline_name == each.target)
                heirs = [name for name in above if not each.case.is_about(name)]
                is_telling = each.state == State.HOLDS or not each.case.recurs
                is_void = each.case.is_pending or (each.is_shared and each.case.status != Status.ACCEPTED)
                if is_telling and not is_void:
                    self._folders.known = self._folders.known.including(each.case, [each.target, *heirs])
            if is_answering:
                self._report(saved, list(filter(None, own)))
        if missed := sum(each is None for _, each in replays):
            raise BadInput(f"hangs left no time for {count(missed, 'replay')} of saved cases; give the run more --time")

    def _opened(self, case: Case) -> Saved | None:
        try:
            return open_saved(self._folders.folder(case), case)
        except (BadInput, OSError):
            # Another run may have replaced it just now.
            if self._folders.folder(case).exists():
                raise
            return None

    def _report(self, saved: Saved, replays: Sequence[Replayed]) -> None:
        """Takes the replays of one case."""
        fixed = as_fixed(replays) if replays else None
        if fixed and self._folders.may_change(fixed):
            self._folders.store.edit(fixed)
        for each in replays:
            if each.case.is_pending:
                self._take_over(saved, each)
            elif not self._answers_for(each.case, each.target):
                continue
            elif each.seen.fails:
                self._report_failure(each)
            else:
                self._report_pass(each, is_fixed=bool(fixed))

    def _answers_for(self, case: Case, name: str) -> bool:
        return name in self._session.targets or (case.target == ENGINE and name == case.failing[0])

    def _take_over(self, saved: Saved, replayed: Replayed) -> None:
        """Queues a pending case of an earlier run, or of this one before it was resumed."""
        case, holds = replayed.case, replayed.state == State.HOLDS
        if holds or case.run == self._session.report.run:
            self._session.emit(Sighted(self._folders.ref(case, replayed.target)))
        failure = replayed.seen if holds else _as_recorded(saved, replayed)
        self._session.queue.add(Unsaved(replace(case, stage=Stage.RAW) if holds else case, {}, failure))

    def _report_pass(self, replayed: Replayed, is_fixed: bool) -> None:
        case, name = replayed.case, replayed.target
        # A run that is resumed still answers for what it found.
        if case.status == Status.NEW and case.run == self._session.report.run and case.flaky:
            self._session.emit(Sighted(self._folders.ref(case, name)))
        elif replayed.why or case.status != Status.FIXED:
            why = replayed.why or ("" if is_fixed else "it still fails on another target or release")
            self._session.emit(Passed(CaseRef(case, self._folders.folder(case), name), replayed.seen.verdict, why))

    def _report_failure(self, replayed: Replayed) -> None:
        case, seen, session = replayed.case, replayed.seen, self._session
        if replayed.is_shared:
            return
        if case.status != Status.ACCEPTED:
            session.emit(Sighted(self._folders.ref(case, seen.target)))
        if replayed.state == State.WORSE:
            detail = replayed.why or seen.judgement.detail[:200]
            session.emit(Noted(f"{case.name} fails on {seen.target} in a way that it does not cover: {detail}"))


def _replay_all(
    pairs: Sequence[tuple[Saved, str]], context: Context, seconds: float, doubted: Set[str] | None, job: Job
) -> list[Replayed | None]:
    """Replays cases, but awaits no hang once time is over. `doubted` is None unless the run answers for them."""
    budget, replays, has_hung = UNLIMITED.within(seconds), list[Replayed | None](), False
    for saved, name in pairs:
        if has_hung and budget.is_spent:
            replays.append(None)
            continue
        runner = job.runner(job.recorder(context, _is_kept_by(saved, job, doubted is not None)))
        replayed = recheck(runner, name, saved, must_run=saved.folder.name in (doubted or ()))
        has_hung, seen = replayed.seen.verdict == Verdict.TIMEOUT, replayed.seen
        if replayed.state == State.WORSE and seen.verdict == Verdict.CRASH and is_covered(replayed.case, seen):
            job.recorder(context)(seen)
        replays.append(replace(replayed, is_shared=seen.fails and shares(runner, seen)))
    return replays


def _is_kept_by(saved: Saved, job: Job, is_answering: bool) -> Callable[[Observation], bool]:
    """Returns a test for the failures that a case stands for. On another CPU, a mere lookup lets it fail anyhow."""

    def is_kept(failure: Observation) -> bool:
        case, is_own = saved.case, failure.example is saved.example
        if case and not is_answering and is_on_another_cpu(case, failure.target, job.workers.version(failure.target)):
            return True
        return bool(case and is_own and (is_covered(case, failure) or failure.answer.ending == LOST))

    return is_kept


def _as_recorded(saved: Saved, replayed: Replayed) -> Observation:
    """Returns the failure of a pending case that does not fail again."""
    case, seen, worst = replayed.case, replayed.case.signature, replayed.case.worst
    output = worst.get("output", "") if seen.outputs else ""
    judgement = Judgement(seen.verdict, case.detail, output, worst.get("step", 0), slight=seen.slight, nan=seen.nan)
    answer = Answer(ending=seen.ending, frames=case.site.frames, history=saved.history)
    return Observation(replayed.target, saved.example, judgement, answer)

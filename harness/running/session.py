"""What fuzz, check and pytest have in common: start the targets, replay the cases, and record every failure."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from itertools import groupby
from math import inf
from pathlib import Path
from typing import TypeVar

from ...engine.ir.graph import bare
from ...engine.ir.signatures import LATEST_OPSET
from ...generators.scope import Scope
from ...oracles.process import Answer
from ...oracles.targets import parse
from ..baseline.case import Case, Status
from ..baseline.failure import Failure
from ..baseline.standing import Replayed, Saved, Standing, as_fixed, open_saved
from ..budget import OutOfTime
from ..errors import BadInput
from ..judging.blame import ENGINE, with_stand_ins
from ..judging.verdicts import Judgement
from ..reporting.events import Counted, Event, Failing, Listener, Noted, Passed, Replaced, Sighted, Sighting, Started
from ..reporting.report import Report, Resume
from ..reporting.tally import Tally
from ..triage.causes import Cause, Finding, Hit, Shared
from ..triage.finding import pending
from ..triage.sharing import shares
from .backlog import Backlog
from .bench import Bench, Improved, improve, probe, replay_all
from .keeper import Keeper
from .plan import Plan
from .pools import Pool
from .selection import scope_of
from .shard import Failed

T = TypeVar("T")


class Session:
    def __init__(
        self, plan: Plan, report: Report, listeners: Sequence[Listener] = (), is_stopped: Callable[[], bool] = bool
    ) -> None:
        self.plan, self.report, self._listeners, self.is_stopped = plan, report, listeners, is_stopped
        self.keeper, self.backlog = Keeper(plan, report.run), Backlog()
        self.versions: dict[str, str] = {}
        """Of the targets that have started."""

    @property
    def targets(self) -> list[str]:
        return list(self.versions)

    def emit(self, event: Event) -> None:
        for listener in (self.report.apply, *self._listeners):
            listener(event)

    def _results(self, pool: Pool, futures: list[Future[T]]) -> list[T]:
        while wait(futures, timeout=0.1).not_done:
            pool.check()
            if self.is_stopped():
                raise OutOfTime
        return list(map(pool.result, futures))

    def start_targets(self, pool: Pool) -> Scope:
        """Returns the plan's scope, without the opsets that none of the targets takes."""
        # One probe per job, so that they all import their targets at once.
        names = [*self.plan.target_names, *filter(None, [self.plan.since])]
        probed = self._results(pool, [pool.submit(probe, names) for _ in range(pool.width)])[0]
        # A default target may be missing. One that the user named has to start.
        for error in filter(None, (each.error for each in probed.values())):
            if self.plan.targets or not error.missing:
                raise error
            self.emit(Noted(f"going on without it: {error}"))
        self.versions = {
            name: each.version for name, each in probed.items() if not each.error and name in self.plan.target_names
        }
        limits = [probed[name].max_opset or LATEST_OPSET for name in self.versions if parse(name).adapter]
        scope = scope_of(self.plan)
        return replace(scope, max_opset=min(max(limits, default=LATEST_OPSET), scope.max_opset))

    def begin(self, ops: list[str]) -> None:
        self.emit(Started(self.versions, ops))

    def review_cases(self, pool: Pool, ops: Collection[str] | None = None) -> None:
        """Replays the saved cases, since only one that still fails explains anything.

        With `ops`, the run also answers for the cases themselves: those of these operators, or all if it is empty.
        """
        watched, pairs = with_stand_ins(self.targets), list[tuple[Saved, str]]()
        for case in self.keeper.cases():
            names = [name for name in watched if case.applies_to(parse(name))]
            if case.pending:
                names = [case.target] * (
                    case.target in watched and _is_among(case, ops) and self.keeper.may_change(case)
                )
            if names and (saved := self._opened(case)):
                pairs += [(saved, name) for name in names]
        parts = self._results(pool, [pool.submit(replay_all, pairs[at :: pool.width]) for at in range(pool.width)])
        replays = [(saved, parts[at % pool.width][at // pool.width]) for at, (saved, _) in enumerate(pairs)]
        for _, group in groupby(replays, lambda pair: pair[0].folder):
            opened, own = zip(*group)
            self._review(pool, opened[0], own, ops)

    def _opened(self, case: Case) -> Saved | None:
        try:
            return open_saved(self.keeper.folder(case), case)
        except (BadInput, OSError):
            # Another run may have replaced it just now.
            if self.keeper.folder(case).exists():
                raise
            return None

    def _review(self, pool: Pool, saved: Saved, replays: Sequence[Replayed], ops: Collection[str] | None) -> None:
        """The replays are all of one case."""
        for each in replays:
            if not each.case.pending and (each.standing == Standing.HOLDS or not each.case.recurs):
                self.keeper.known = self.keeper.known.including(each.case, [each.target])
        if ops is None:
            return
        fixed = as_fixed(replays)
        if fixed and self.keeper.may_change(fixed):
            self.keeper.store.edit(fixed)
        for each in replays:
            if each.case.pending:
                self._take_over(saved, each)
            elif self._answers_for(each.case, each.target):
                if not each.judgement.verdict.is_finding:
                    self._report_pass(each, is_fixed=bool(fixed))
                elif _is_among(each.case, ops):
                    self._report_failure(pool, saved, each)

    def _take_over(self, saved: Saved, replayed: Replayed) -> None:
        """A pending case of an earlier run, or of this one before it was resumed."""
        case, fails = replayed.case, replayed.judgement.verdict.is_finding
        if fails or case.run == self.report.run:
            self.emit(Sighted(self.keeper.sighting(case, replayed.target)))
        judgement = replayed.judgement if fails else _as_recorded(saved)
        self.backlog.add(Finding(case, {}, Failure(replayed.target, saved.example, judgement)))

    def _report_pass(self, replayed: Replayed, is_fixed: bool) -> None:
        case, name = replayed.case, replayed.target
        # A run that is resumed still answers for what it found.
        if case.status == Status.NEW and case.run == self.report.run and case.flaky:
            self.emit(Sighted(self.keeper.sighting(case, name)))
        elif replayed.why or case.status != Status.FIXED:
            why = replayed.why or ("" if is_fixed else "it still fails on another target or release")
            self.emit(Passed(Sighting(case, self.keeper.folder(case), name), replayed.judgement.verdict, why))

    def _report_failure(self, pool: Pool, saved: Saved, replayed: Replayed) -> None:
        case, name, judgement = replayed.case, replayed.target, replayed.judgement
        failure = Failure(name, saved.example, judgement)
        if self.plan.since and self._results(pool, [pool.submit(_is_shared, failure)])[0]:
            return
        if case.status != Status.ACCEPTED:
            self.emit(Sighted(self.keeper.sighting(case, name)))
        if replayed.standing == Standing.WORSE:
            self.emit(Noted(f"{case.name} fails on {name} in a way that it does not cover: {judgement.detail[:200]}"))
            [record] = self._results(pool, [pool.submit(_as_pending, failure)])
            self.emit(Sighted(self._save(record)))

    def _answers_for(self, case: Case, name: str) -> bool:
        """What an optimizer inherits is reported for the runtime below it, if that is in the run."""
        if case.target == ENGINE:
            return name == case.failing[0] or name in self.targets
        is_inherited = not case.applies_to(parse(name), inherited=False)
        return name in self.targets and not (is_inherited and parse(name).baseline_name in self.targets)

    def record(self, tally: Tally, failures: Sequence[Failed] = (), resume: Resume | None = None) -> list[Sighting]:
        """Each failure is on disk before it is counted. Returns their causes."""
        failing = [Failing(target, verdict, list(map(self._keep, causes))) for target, verdict, causes in failures]
        self.report.resume = resume or self.report.resume
        self.emit(Counted(tally, failing))
        return [cause for each in failing for cause in each.causes if isinstance(cause, Sighting)]

    def _keep(self, cause: Cause) -> Sighting | Shared:
        return cause if isinstance(cause, Shared) else self._save(cause)

    def _save(self, cause: Hit | Finding) -> Sighting:
        case = self.keeper.keep(cause)
        if isinstance(cause, Finding) and case.pending:
            self.backlog.add(replace(cause, case=case, files={}))
        return self.keeper.sighting(case, cause.target if isinstance(cause, Hit) else cause.failure.target)

    def submit(self, pool: Pool, record: Finding, seconds: float = inf) -> Future[Improved]:
        return pool.submit(improve, record, self.targets, self.keeper.known, seconds)

    def settle(self, improved: Improved) -> list[Sighting]:
        """Puts a record's causes in its place, and returns them."""
        self.backlog.remove(improved.record, improved.seconds)
        sightings = self._replace(improved.record, improved.causes)
        for cause, sighting in zip(improved.causes, sightings):
            if isinstance(cause, Finding) and isinstance(sighting, Sighting) and not cause.case.pending:
                self.backlog.learn_from(cause)
                for folder in self.keeper.superseded_by(cause, sighting.case):
                    self._withdraw(folder, [sighting])
                for waiting in (each for each in self.backlog if each.isolated):
                    if case := self.keeper.known.case_for(waiting.failure):
                        self.backlog.remove(waiting)
                        self._replace(waiting, [Hit(case, waiting.failure.target)])
        if improved.tally.faults:
            self.emit(Counted(improved.tally))
        return [each for each in sightings if isinstance(each, Sighting)]

    def _replace(self, record: Finding, causes: Sequence[Cause]) -> list[Sighting | Shared]:
        sightings = list(map(self._keep, causes))
        self._withdraw(self.keeper.folder(record.case), sightings)
        return sightings

    def _withdraw(self, folder: Path, successors: Sequence[Sighting | Shared]) -> None:
        """The successors are saved and reported first, so that a kill at any point loses nothing."""
        if any(entry.case == str(folder) for entry in self.report.findings):
            self.emit(Replaced(folder, successors))
        if all(each.folder != folder for each in successors if isinstance(each, Sighting)):
            self.keeper.store.withdraw(folder.name)

    def drain(self, pool: Pool) -> list[Sighting]:
        """Triages all that is pending, here and now. Returns what that came to."""
        sightings = []
        while record := self.backlog.take():
            sightings += self.settle(pool.result(self.submit(pool, record)))
            if self.is_stopped():
                raise OutOfTime
        return [each for each in sightings if not each.case.pending]


def _is_among(case: Case, ops: Collection[str] | None) -> bool:
    return ops is not None and (not ops or not set(map(bare, ops)).isdisjoint(case.ops))


def _is_shared(bench: Bench, failure: Failure) -> bool:
    return shares(bench.judge, bench.plan.since, failure)


def _as_pending(bench: Bench, failure: Failure) -> Finding:
    return pending(bench.judge, failure)


def _as_recorded(saved: Saved) -> Judgement:
    """Of a pending case that does not fail again."""
    assert saved.case
    seen, worst = saved.case.signature, saved.case.worst
    output = worst.get("output", "") if seen.outputs else ""
    answer = Answer(ending=seen.ending, history=saved.history)
    return Judgement(
        seen.verdict, saved.case.detail, output, worst.get("step", 0), slight=seen.slight, nan=seen.nan, answer=answer
    )

"""What fuzz, check and pytest have in common: it hands out tasks, records each failure, and has it triaged."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...engine.ir.signatures import LATEST_OPSET
from ...generators.scope import Scope
from ...oracles.targets import parse
from ..baseline.case import Case, Stage, Status
from ..baseline.match import explains, may_explain
from ..budget import OutOfTime
from ..errors import BadInput
from ..reporting.events import CaseRef, Counted, Event, Failing, Listener, Noted, Replaced, Sighted, Started
from ..reporting.report import Report
from ..reporting.tally import Tally
from ..triage.causes import Cause, Match, Shared, Unsaved
from .case_folders import CaseFolders
from .config import Config
from .executors import Done, Executor, Lost
from .job import Context, Introduction, Job, Triaged, start_targets, triage
from .selection import scope_of
from .triage_queue import TriageQueue

T = TypeVar("T")
_LOST_JOBS_TOLERATED = 5
_HITS_ALWAYS_PROBED = 50


class Failed(NamedTuple):
    """A failing verdict, and its causes as far as they are known."""

    target: str
    verdict: str
    causes: Sequence[Match | Unsaved]


def _identity(name: str, found: Introduction) -> object:
    """Returns what tells a target's code from another's. A user's function may wrap its environment's packages."""
    target = parse(name)
    options = {key: value for key, value in target.options.items() if key != "module"}
    packages = target.codebase or target.extra or found.prefix
    return found.location or name, found.version, target.adapter, options, packages


class Session:
    def __init__(
        self, config: Config, report: Report, listeners: Sequence[Listener] = (), is_stopped: Callable[[], bool] = bool
    ) -> None:
        self.config, self.report, self._listeners, self.is_stopped = config, report, listeners, is_stopped
        self.folders, self.queue, self.executor = CaseFolders(config, report.run), TriageQueue(), Executor()
        self.versions: dict[str, str] = {}
        """The versions of the targets that have started."""
        self.running, self._lost_jobs = 0, 0

    @property
    def targets(self) -> list[str]:
        return list(self.versions)

    @property
    def context(self) -> Context:
        # What a counted run tries must not depend on the order in which its tasks end.
        hits = Counter[str]()
        for entry in self.report.findings if self.config.seconds else ():
            hits[Path(entry.case).name] += entry.hits
        well_probed = frozenset(name for name, count in hits.items() if count > _HITS_ALWAYS_PROBED)
        return Context(self.targets, self.folders.known, well_probed)

    def emit(self, event: Event) -> None:
        for listener in (self.report.apply, *self._listeners):
            listener(event)

    def check_stopped(self) -> None:
        if self.is_stopped():
            raise OutOfTime

    def submit(
        self, task: Callable[[Job], T], then: Callable[[T], Any], if_lost: Callable[[], Any] | None = None
    ) -> None:
        """Runs a task, and saves each failure as it comes. By default, a task whose job is killed is run again."""
        seen: list[Unsaved] = []

        def deliver(message: Unsaved | Done | Lost) -> None:
            if isinstance(message, Unsaved):
                seen.append(message)
                self.emit(Sighted(self.folders.ref(self.folders.keep(message), message.failure.target)))
                return
            self.running -= 1
            # They are queued only now, so that the task's result can still name them.
            for record in seen:
                self._save(record)
            if isinstance(message, Lost):
                self._count_lost_job()
                (if_lost or partial(self.submit, task, then))()
            elif message.error:
                raise message.error
            else:
                then(message.result)

        self.running += 1
        self.executor.submit(task, deliver)

    def _count_lost_job(self) -> None:
        self._lost_jobs += 1
        if self._lost_jobs > _LOST_JOBS_TOLERATED:
            raise BadInput(f"a job's process was killed {self._lost_jobs} times; --resume continues the run")
        self.emit(Noted("a job's process was killed, and its work was given to a new one"))

    def results(self, tasks: Sequence[Callable[[Job], T]]) -> list[T]:
        """Runs at most one task for each idle job, and waits for them."""
        results: dict[int, T] = {}
        for at, task in enumerate(tasks):
            self.submit(task, partial(results.__setitem__, at))
        while len(results) < len(tasks):
            self.check_stopped()
            self.executor.poll()
        return [results[at] for at in range(len(tasks))]

    def start(self, executor: Executor) -> Scope:
        """Starts the targets. Returns the run's scope, without the opsets that none of them takes."""
        self.executor, names = executor, [*self.config.target_names, *filter(None, [self.config.since])]
        found = self.results([partial(start_targets, names)] * executor.width)[0]
        # A default target may be missing. One that the user named has to start.
        for error in filter(None, (each.error for each in found.values())):
            if self.config.targets or not error.missing:
                raise error
            self.emit(Noted(f"going on without it: {error}"))
        self.versions = {name: found[name].version for name in self.config.target_names if not found[name].error}
        self.report.locations = {name: each.location for name, each in found.items() if each.location}
        for name in self.versions if self.config.since else ():
            if _identity(name, found[name]) == _identity(self.config.since, found[self.config.since]):
                raise BadInput(f"{name} and {self.config.since} are the same code, in {found[name].location}")
        limits = [found[name].max_opset or LATEST_OPSET for name in self.versions if parse(name).adapter]
        scope = scope_of(self.config)
        return replace(scope, max_opset=min(max(limits, default=LATEST_OPSET), scope.max_opset))

    def begin(self, ops: list[str]) -> None:
        self.emit(Started(self.versions, ops))

    def count(self, tally: Tally, failures: Sequence[Failed] = ()) -> list[CaseRef]:
        """Adds verdicts to the report. Returns the cases that stand for the failures."""
        refs = [list(map(self._save, each.causes)) for each in failures]
        self.emit(Counted(tally, [Failing(each.target, each.verdict, own) for each, own in zip(failures, refs)]))
        return [ref for own in refs for ref in own]

    def _save(self, cause: Match | Unsaved) -> CaseRef:
        case = self.folders.keep(cause)
        if isinstance(cause, Match):
            return self.folders.ref(case, cause.target)
        if case.is_pending or (case.stage == Stage.REDUCED and case.signature is cause.case.signature):
            self.queue.add(replace(cause, case=case, files={}))
        return self.folders.ref(case, cause.failure.target)

    def triage(
        self, record: Unsaved, then: Callable[[list[CaseRef]], Any] = lambda _: None, seconds: float = inf
    ) -> None:
        """Takes a record of the queue one stage further. `then` gets the cases that took its place."""
        task = partial(triage, record, self.context, seconds)
        self.submit(task, lambda triaged: then(self._settle(record, triaged)))

    def _settle(self, record: Unsaved, triaged: Triaged) -> list[CaseRef]:
        self.queue.remove(record.case.name, triaged.seconds)
        refs = self._replace(record, triaged.causes) if triaged.causes else []
        for match in triaged.met:
            if match.case.status != Status.ACCEPTED:
                self.emit(Sighted(self._save(match)))
        for cause, ref in zip(triaged.causes, refs):
            if isinstance(cause, Unsaved) and isinstance(ref, CaseRef) and self.folders.is_own(ref.case):
                for folder in self.folders.superseded_by(ref.case):
                    self.queue.remove(folder.name)
                    self._withdraw(folder, [ref])
                self._match_waiting(ref.case, cause.failure.target)
        if triaged.tally.faults:
            self.emit(Counted(triaged.tally))
        return [each for each in refs if isinstance(each, CaseRef)]

    def _match_waiting(self, case: Case, target: str) -> None:
        for record in self.queue:
            if record.case.stage == Stage.ISOLATED and record.failure.target == target:
                if explains(case, record.failure):
                    self.queue.remove(record.case.name)
                    self._replace(record, [Match.of(case, record.failure)])
                elif may_explain(case, record.failure):
                    # Comparing the sites takes a few runs, which the first stage makes.
                    self.queue.add(replace(record, case=replace(record.case, stage=Stage.RAW)))

    def _replace(self, record: Unsaved, causes: Sequence[Cause]) -> list[CaseRef | Shared]:
        refs = [each if isinstance(each, Shared) else self._save(each) for each in causes]
        self._withdraw(self.folders.folder(record.case), refs)
        return refs

    def _withdraw(self, folder: Path, successors: Sequence[CaseRef | Shared]) -> None:
        """Removes a replaced case. Its successors are saved and reported first, so that a kill loses nothing."""
        if any(entry.case == str(folder) for entry in self.report.findings):
            self.emit(Replaced(folder, successors))
        if all(each.folder != folder for each in successors if isinstance(each, CaseRef)):
            self.folders.store.withdraw(folder.name)

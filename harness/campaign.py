"""A fuzzing run: hands shards to jobs, saves what they find, and tells its listeners."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..engine.ir.signatures import LATEST_OPSET
from ..generators.scope import Scope
from ..generators.seeded import Recipe
from ..oracles.targets import parse
from .backlog import Backlog
from .baseline import Baseline
from .bench import Probed, probe, recheck
from .events import Finished, Listener, Noted, Progressed, Started, broadcast
from .explorer import explore
from .jobs import jobs
from .plan import Plan
from .report import Report
from .schedule import Schedule, focuses, named_ops
from .shard import Explored, Shard

_SHARD_SECONDS = 1.5
_LAST_CALL_SECONDS = 3.5
_LOST_JOBS_TOLERATED = 5


class _Stopped(Exception):
    pass


def usable(plan: Plan, probed: dict[str, Probed], emit: Listener) -> dict[str, Probed]:
    """A default target may be missing. One that the user named has to start."""
    for each in probed.values():
        if each.error and (plan.targets or not each.error.missing):
            raise each.error
        if each.error:
            emit(Noted(f"going on without it: {each.error}"))
    return {name: each for name, each in probed.items() if not each.error}


def within_reach(scope: Scope, probed: dict[str, Probed]) -> Scope:
    """Without the opsets that none of the targets takes."""
    limits = [each.max_opset or LATEST_OPSET for name, each in probed.items() if parse(name).adapter]
    return replace(scope, max_opset=min(max(limits, default=LATEST_OPSET), LATEST_OPSET))


class Campaign:
    def __init__(self, plan: Plan, report: Report) -> None:
        """Checks the plan. `report` is a new one, or that of the run to continue."""
        self.plan, self.report = plan, report
        self.stop = threading.Event()
        """Set it to end the run early, with a valid report."""
        for name in plan.target_names:
            parse(name)
        self._scope = Scope(plan.max_nodes, excluded=named_ops(plan.exclude))
        self._backlog = Backlog(len({op for ops in focuses(plan, self._scope).values() for op in ops}))
        self._next: int = report.resume["next"]
        self._queue = [Recipe(*recipe) for recipe in report.resume["pending"]]
        self._running: dict[Future[Explored], list[Recipe]] = {}
        self._shard_size = 32

    def run(self, out: Path, listeners: Sequence[Listener]) -> None:
        self._emit = broadcast(self.report.apply, *listeners)
        self._baseline = Baseline(Path(self.plan.cases), out, self.report.run, self._emit)
        try:
            for lost in range(_LOST_JOBS_TOLERATED + 1):
                try:
                    with jobs(self.plan, self.report.run) as (executor, width):
                        if not lost:
                            self._prepare(executor, width)
                        self._explore(executor, width)
                    break
                except BrokenProcessPool:
                    if lost == _LOST_JOBS_TOLERATED or not self.report.targets:
                        raise
                    self._emit(Noted("a job's process was killed, and its work was given to a new one"))
                    self._queue += [recipe for recipes in self._running.values() for recipe in recipes]
                    self._running.clear()
        except _Stopped:
            pass
        if left := self._backlog.summary():
            self._emit(Noted(left))
        self._emit(Finished(interrupted=self.stop.is_set()))

    def _results(self, futures: list[Future[Any]]) -> list[Any]:
        while wait(futures, timeout=0.1).not_done:
            if self.stop.is_set():
                raise _Stopped
        return [future.result() for future in futures]

    def _prepare(self, executor: Executor, width: int) -> None:
        plan, run = self.plan, self.report.run
        # One probe per job, so that they all import their targets at once.
        probed: dict[str, Probed] = self._results([executor.submit(probe, run, plan) for _ in range(width)])[0]
        probed = usable(plan, probed, self._emit)
        self._targets, self._scope = list(probed), within_reach(self._scope, probed)
        self._schedule = Schedule(plan, self._scope)
        self._emit(Started({name: each.version for name, each in probed.items()}, self._schedule.ops))
        replays = self._baseline.replays(self._targets, named_ops(plan.ops))
        parts = [replays[first::width] for first in range(width)]
        for part, judgements in zip(
            parts, self._results([executor.submit(recheck, run, plan, part) for part in parts])
        ):
            self._baseline.settle(part, judgements)

    def _seconds_left(self) -> float:
        return math.inf if self.plan.seconds is None else self.plan.seconds - self.report.tick()

    def _explore(self, executor: Executor, width: int) -> None:
        # However long the start took, a run gets to judge something.
        opening = not self.report.examples
        while not self.stop.is_set():
            is_open = opening or self._seconds_left() > 0
            while is_open and len(self._running) < width and (shard := self._shard(width)):
                self._running[executor.submit(explore, shard)] = shard.recipes
            if not self._running or (self._seconds_left() < -_LAST_CALL_SECONDS and self.report.examples):
                return
            opening = False
            for future in wait(self._running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                self._absorb(future.result(), future)

    def _take(self) -> list[Recipe]:
        recipes, self._queue = self._queue[: self._shard_size], self._queue[self._shard_size :]
        count = self._shard_size - len(recipes)
        if self.plan.examples is not None:
            count = max(min(count, self.plan.examples - self._next), 0)
        self._next += count
        return recipes + self._schedule.recipes(self._next - count, count)

    def _shard(self, width: int) -> Shard | None:
        progress = min(self.report.seconds / self.plan.seconds, 1.0) if self.plan.seconds else 0.0
        lead = self._backlog.take(progress)
        recipes = [] if lead else self._take()
        if not (lead or recipes):
            return None
        spent = {name: results.seconds for name, results in self.report.targets.items()}
        left = max(self._seconds_left(), 1.0 if self.report.examples else _LAST_CALL_SECONDS)
        return Shard(
            self.report.run,
            self.plan,
            self._scope,
            self._targets,
            {name: list(cases) for name, cases in self._baseline.known.items()},
            recipes,
            min(2 * _SHARD_SECONDS, left),
            left,
            spent | {"": self.report.generation_seconds},
            postpones=self.plan.seconds is not None and bool(self._backlog or not self._backlog.may_reduce(progress)),
            allowance=self._backlog.allowance(left * width, progress),
            lead=lead,
        )

    def _absorb(self, explored: Explored, future: Future[Explored]) -> None:
        for cause in explored.causes:
            self._baseline.record(cause)
        for hit in self._backlog.update(explored, self._baseline.known):
            self._baseline.record(hit)
        del self._running[future]
        self._queue += explored.unfinished + list(filter(None, map(self._schedule.replacement, explored.barren)))
        self._schedule.learn(explored.arms)
        if explored.arms:
            pace = explored.families.total() / max(sum(explored.spent.values()), 1e-3)
            self._shard_size = max(8, min(round(pace * _SHARD_SECONDS), 2 * self._shard_size, 512))
        pending = self._queue + [recipe for recipes in self._running.values() for recipe in recipes]
        self.report.resume = {"next": self._next, "pending": pending}
        self._emit(Progressed(explored))

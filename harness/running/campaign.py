"""A fuzzing run: keeps its jobs busy with searching and triage until its time or its examples are used up."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from ...generators.seeded import Recipe
from ...oracles.targets import BUILT_IN, parse
from ..baseline.standing import open_saved
from ..budget import UNLIMITED, OutOfTime
from ..errors import BadInput
from ..judging.workers import DEFAULT_TIMEOUT
from ..models import dim_bindings
from ..reporting.events import Noted
from ..reporting.report import Resume
from ..triage.causes import Finding
from .bench import Improved
from .check.inputs import Given
from .explorer import PACKED_AT_ONCE, explore
from .likeness import Likeness
from .neighbourhood import Neighbourhood
from .plan import Plan
from .pools import JobLost, Pool
from .schedule import Schedule
from .selection import named_ops, scope_of
from .session import Session
from .shard import Explored, Shard, Source
from .support import Support, cache_file

_SHARD_SECONDS = 1.5
_LEAST_SECONDS = 2.0
"""However long the start took, a run gets to judge something."""
_GRACE_SHARE, _LEAST_GRACE, _MOST_GRACE = 0.05, 3.0, 30.0
"""Triage goes on for so long after searching has ended, so that a known failure at the last moment fails no run."""
_LEAST_SEARCH = 0.5
_MOST_PENDING = {0.5: 1000, 0.25: 300}
"""By the part of a run that is still to come: searching gets its least share unless so many failures wait."""
_SECONDS_TO_STOP = 3.0
_TIMEOUTS_TO_ANSWER = 30
_LOST_JOBS_TOLERATED = 5


class Campaign:
    def __init__(self, session: Session, new_pool: Callable[[Plan], AbstractContextManager[Pool]]) -> None:
        self._new_pool = new_pool
        self._session, self._plan, self._report = session, session.plan, session.report
        self._next = self._report.resume["next"]
        self._queue = [Recipe(*recipe) for recipe in self._report.resume["pending"]]
        self._running: dict[Future[Any], list[Recipe]] = {}
        self._shard_size, self._searching_seconds = 32, 0.0
        self._triage_seconds = 0.0
        self._support: dict[str, Support] = {}
        self._search = self._triage = UNLIMITED
        self._is_prepared = False

    def run(self) -> None:
        for _ in range(_LOST_JOBS_TOLERATED + 1):
            with self._new_pool(self._plan) as pool, suppress(JobLost):
                if not self._is_prepared:
                    self._prepare(pool)
                self._work(pool)
                return self._remember_support()
            self._session.emit(Noted("a job's process was killed, and its work was given to a new one"))
            self._queue += [recipe for recipes in self._running.values() for recipe in recipes]
            self._running.clear()
            self._session.backlog.put_back()
        raise BadInput(f"a job's process was killed {_LOST_JOBS_TOLERATED + 1} times; --resume continues the run")

    def _prepare(self, pool: Pool) -> None:
        self._scope = self._session.start_targets(pool)
        self._source = self._open_source()
        self._schedule = Schedule(self._plan, self._scope, self._source)
        self._session.begin(self._schedule.ops)
        self._session.review_cases(pool, self._schedule.ops if self._source else named_ops(self._plan.ops))
        if seconds := self._plan.seconds:
            left = max(seconds - self._report.tick(), 0.0 if self._report.examples else _LEAST_SECONDS)
            grace = min(max(_GRACE_SHARE * seconds, _LEAST_GRACE), _MOST_GRACE)
            self._search, self._triage = UNLIMITED.within(left), UNLIMITED.within(left + grace)
        if self._plan.examples is None:
            self._support = {name: Support() for name in self._session.targets if parse(name).adapter}
        for support, path in self._cache_files():
            support.recall(path)
        self._is_prepared = True

    def _cache_files(self) -> Iterator[tuple[Support, Path]]:
        """A user's own target may gain an operator and keep its version, so it is learned anew each time."""
        for name, support in self._support.items():
            if (target := parse(name)).plain_product in BUILT_IN:
                yield support, cache_file(target.product, self._session.versions[name])

    def _remember_support(self) -> None:
        for support, path in self._cache_files():
            support.remember(path)

    def _open_source(self) -> Source | None:
        plan = self._plan
        if not plan.like:
            return Neighbourhood.of(open_saved(Path(plan.around))) if plan.around else None
        given = Given(plan.inputs, dim_bindings(plan.dims))
        likeness = Likeness.of(Path(plan.like), given, scope_of(plan), plan.ops, self._check_stopped)
        if likeness.lacking:
            self._session.emit(
                Noted(f"not fuzzed, since the engine has no values for it: {', '.join(likeness.lacking)}")
            )
        return likeness

    def _check_stopped(self) -> None:
        if self._session.is_stopped():
            raise OutOfTime

    def _work(self, pool: Pool) -> None:
        """An example that is under way at the deadline gets its whole timeout: only that tells a hang."""
        while not self._session.is_stopped():
            while len(self._running) < pool.width and self._assign(pool):
                pass
            if not self._running:
                return
            if self._triage.left < -_TIMEOUTS_TO_ANSWER * max(self._plan.timeout, DEFAULT_TIMEOUT):
                raise BadInput("a job gave no answer long after the deadline; --resume continues the run")
            self._collect(pool)
        pool.stop()
        patience = UNLIMITED.within(_SECONDS_TO_STOP)
        while self._running and not patience.is_spent:
            with suppress(OutOfTime):
                self._collect(pool)

    def _assign(self, pool: Pool) -> bool:
        """Reducing gets half of the time, and nearly all of it once more is pending than there is time for."""
        backlog = self._session.backlog
        has_examples = self._queue or self._next < (self._plan.examples or math.inf)
        is_starved = self._is_search_starved()
        is_allowed = is_starved or backlog.allows_search(self._search.left, pool.width)
        may_search = has_examples and not self._search.is_spent and is_allowed
        is_due = not may_search or not self._plan.seconds or backlog.reducing_seconds <= self._searching_seconds
        if record := None if self._triage.is_spent or (may_search and is_starved) else backlog.take(may_reduce=is_due):
            seconds = min(self._triage.left, backlog.turn_for(record) if self._plan.seconds else math.inf)
            self._running[self._session.submit(pool, record, seconds)] = []
        elif may_search:
            shard = self._shard()
            try:
                self._running[pool.submit(explore, shard)] = shard.recipes
            except JobLost:
                self._queue += shard.recipes
                raise
        return bool(record or may_search)

    def _is_search_starved(self) -> bool:
        """On a target with many bugs, the first few must not keep the run from meeting worse ones."""
        seconds, spent = self._plan.seconds or math.inf, self._searching_seconds + self._triage_seconds
        waiting = len(self._session.backlog)
        is_early = any(self._search.left > part * seconds and waiting < most for part, most in _MOST_PENDING.items())
        return is_early and self._searching_seconds < _LEAST_SEARCH * spent and not any(self._running.values())

    def _shard(self) -> Shard:
        recipes, self._queue = self._queue[: self._shard_size], self._queue[self._shard_size :]
        count = min(self._shard_size - len(recipes), max((self._plan.examples or 2**62) - self._next, 0))
        recipes += self._schedule.recipes(self._next, count) if count else []
        self._next += count
        spent = {name: results.seconds for name, results in self._report.targets.items()}
        seconds = min(2 * _SHARD_SECONDS, self._search.left)
        known = self._session.keeper.known
        return Shard(
            self._scope,
            self._session.targets,
            known,
            recipes,
            seconds,
            spent | {"": self._report.generation_seconds},
            self._source and self._source.needed_for(recipes),
            {name: each.lessons for name, each in self._support.items()},
            self._session.backlog.crowded() if self._plan.examples is None else frozenset(),
        )

    def _collect(self, pool: Pool) -> None:
        done = wait(self._running, timeout=0.1, return_when=FIRST_COMPLETED).done
        # Results first: one job's death must not cost what another has just seen.
        for future in sorted(done, key=lambda each: each.cancelled() or each.exception() is not None):
            try:
                result = pool.result(future)
            except OutOfTime:
                self._queue += self._running.pop(future)
                raise
            del self._running[future]
            if isinstance(result, Improved):
                self._settle(result)
            else:
                self._absorb(result)
        if not done:
            pool.check()

    def _settle(self, improved: Improved) -> None:
        self._session.settle(improved)
        self._triage_seconds += improved.seconds
        origin = improved.record.origin
        if origin and not improved.record.isolated:
            self._schedule.steering.charge(origin.recipe, improved.seconds)
        if origin and any(isinstance(each, Finding) and not each.case.pending for each in improved.causes):
            self._schedule.steering.reward(origin.recipe)

    def _absorb(self, explored: Explored) -> None:
        tally = explored.tally
        self._queue += explored.unfinished + list(filter(None, map(self._schedule.replacement, explored.barren)))
        self._schedule.steering.learn(explored.arms)
        for name, support in self._support.items():
            support.learn(explored.support[name])
        self._searching_seconds += (seconds := sum(tally.spent.values()))
        pace = tally.families.total() / max(seconds, 1e-3)
        self._shard_size = max(PACKED_AT_ONCE, min(round(pace * _SHARD_SECONDS), 2 * self._shard_size, 512))
        unjudged = self._queue + [recipe for recipes in self._running.values() for recipe in recipes]
        self._session.record(tally, explored.failures, Resume(next=self._next, pending=unjudged))

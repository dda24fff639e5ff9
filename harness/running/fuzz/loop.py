"""A fuzzing run. It keeps its jobs busy with searching and triage until its time or its examples are used up."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....generators.seeded import Recipe
from ....oracles.targets import parse
from ...baseline.replay import open_saved
from ...budget import UNLIMITED, Budget, OutOfTime
from ...errors import BadInput
from ...models.inputs import Given
from ...onnx_files import dim_bindings
from ...reporting.events import Noted
from ...reporting.report import Resume
from ..executors import Executor
from ..review import Review
from ..selection import named_ops, scope_of
from ..session import Session
from .batch import Batch, Searched, Source
from .case_seeds import CaseSeeds
from .model_seeds import ModelSeeds
from .scheduler import AdaptiveScheduler, FixedScheduler
from .search import search

_BATCH_SECONDS, _SMALLEST_BATCH, _LARGEST_BATCH = 1.5, 16, 512
_LEAST_SECONDS = 2.0
"""However long the start took, a run gets to judge something."""
_GRACE_SHARE, _LEAST_GRACE = 0.05, 3.0
"""Triage goes on after searching has ended, so that a known failure at the last moment fails no run."""
_SECONDS_TO_STOP, _SHARE_WHEN_BEHIND = 3.0, 30


class FuzzLoop:
    def __init__(self, session: Session, executor: Executor) -> None:
        self._session, self._executor, self._config, self._report = session, executor, session.config, session.report
        self._next = self._report.resume["next"]
        self._queue = [Recipe(*each) for each in self._report.resume["pending"]]
        self._running: dict[int, list[Recipe]] = {}
        self._owed: set[Recipe] = set()
        """The recipes whose job was killed."""
        self._batch_size, self._search_seconds = _SMALLEST_BATCH, 0.0
        self._is_since_in_doubt = bool(self._config.since)
        self._scope, self._source = session.start(executor), self._open_source()
        kind = AdaptiveScheduler if self._config.seconds else FixedScheduler
        self._scheduler = kind(self._config, self._scope, self._source)
        session.begin(self._scheduler.ops)
        if aimed := self._scheduler.aim(self._report):
            self._scope = replace(self._scope, favoured=frozenset(aimed))
            session.emit(Noted(f"aiming at {', '.join(aimed)}"))
        self._review = Review(session)

    def _open_source(self) -> Source | None:
        config = self._config
        if not config.like:
            return CaseSeeds.of(open_saved(Path(config.around))) if config.around else None
        given = Given(config.inputs, dim_bindings(config.dims))
        seeds = ModelSeeds.of(Path(config.like), given, scope_of(config), config.ops, self._session.check_stopped)
        if seeds.lacking:
            self._session.emit(Noted(f"not fuzzed, since the engine has no values for it: {', '.join(seeds.lacking)}"))
        return seeds

    def run(self) -> None:
        session, config, seconds = self._session, self._config, self._config.seconds or math.inf
        self._review.answer_for(
            self._scheduler.ops if self._source else named_ops(config.ops or config.only), seconds - self._report.tick()
        )
        least = 0 if self._report.examples else _LEAST_SECONDS
        self._search = UNLIMITED.within(max(seconds - self._report.tick(), least))
        self._triage = Budget(self._search.end + max(min(_GRACE_SHARE * seconds, config.timeout), _LEAST_GRACE))
        # An example that is under way at the deadline gets its whole timeout, since only that tells a hang.
        timeout = config.timeout * max(parse(name).patience for name in session.targets)
        end = Budget(max(self._search.end + timeout, self._triage.end) + _SECONDS_TO_STOP)
        while not (session.is_stopped() or end.is_spent):
            while session.running < self._executor.width and not session.is_stopped() and self._assign():
                pass
            if not session.running:
                break
            self._executor.poll()
        self._finish()

    def _finish(self) -> None:
        self._executor.stop()
        patience = UNLIMITED.within(_SECONDS_TO_STOP)
        while self._session.running and not patience.is_spent:
            with suppress(OutOfTime):
                self._executor.poll()
        self._note_progress()
        if self._session.is_stopped():
            return
        if self._is_since_in_doubt and self._search_seconds:
            raise BadInput(f"--since {self._config.since} passed no example, so it is no baseline to compare with")
        if self._running:
            raise BadInput("a job gave no answer long after the deadline; --resume continues the run")
        if not self._owed.isdisjoint(self._queue):
            raise BadInput("a job was killed, and its work was not redone in time; --resume continues the run")

    def _assign(self) -> bool:
        """Hands out one task. Triage gets half of the time, and nearly all once the pending cases need the rest."""
        queue, is_owing = self._session.queue, bool(self._queue) and self._queue[0] in self._owed
        has_examples = bool(self._queue) or self._next < (self._config.examples or math.inf)
        may_search = has_examples and not (self._triage if is_owing else self._search).is_spent
        share = _SHARE_WHEN_BEHIND if queue.seconds_owed > self._search.left * self._executor.width else 1
        is_due = not (may_search and self._config.seconds) or queue.seconds <= share * self._search_seconds
        if is_due and not self._triage.is_spent and (record := queue.take()):
            self._review.prepare_for(record.failure)
            self._session.triage(record, seconds=self._triage.left)
            return True
        if may_search:
            batch = self._batch()
            self._running[key := id(batch.recipes)] = batch.recipes
            self._session.submit(partial(search, batch), partial(self._absorb, key), partial(self._put_back, key))
        return may_search

    def _batch(self) -> Batch:
        recipes, self._queue = self._queue[: self._batch_size], self._queue[self._batch_size :]
        count = min(self._batch_size - len(recipes), max((self._config.examples or 2**62) - self._next, 0))
        recipes += self._scheduler.recipes(self._next, count) if count else []
        self._next += count
        broken = self._session.folders.known.broken_spellings if self._config.seconds else frozenset()
        batch = Batch(
            replace(self._scope, broken=broken),
            self._session.context,
            recipes,
            _BATCH_SECONDS if self._search.is_spent else min(_BATCH_SECONDS, self._search.left),
            self._source and self._source.needed_for(recipes),
            tries_since=self._is_since_in_doubt,
        )
        return self._scheduler.steered(batch, self._report)

    def _put_back(self, key: int) -> None:
        self._owed.update(self._running[key])
        self._queue[:0] = self._running.pop(key)

    def _absorb(self, key: int, searched: Searched) -> None:
        done = len(self._running.pop(key)) - len(searched.unfinished)
        self._queue[:0] = searched.unfinished
        self._queue += filter(None, map(self._scheduler.replacement, searched.barren))
        self._scheduler.learn(searched.arms)
        self._is_since_in_doubt &= not searched.since_passes
        self._search_seconds += (seconds := sum(searched.tally.spent.values()))
        fitting = round(done * _BATCH_SECONDS / max(seconds, 1e-3))
        self._batch_size = max(_SMALLEST_BATCH, min(fitting, 2 * self._batch_size, _LARGEST_BATCH))
        self._note_progress()
        self._session.count(searched.tally, searched.failures)

    def _note_progress(self) -> None:
        unjudged = self._queue + [recipe for recipes in self._running.values() for recipe in recipes]
        self._report.resume = Resume(next=self._next, pending=unjudged)

"""Where tasks run: in this process, or in local jobs. A task is a function of a job's bench and of plain data."""

import gc
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

from ..budget import OutOfTime
from .bench import Bench
from .plan import Plan

T = TypeVar("T")


class JobLost(Exception):
    """A job's process was killed. The pool is of no more use."""


class Pool:
    """By itself, it runs each task at once."""

    width = 1
    """How many tasks run at a time."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(task(self.bench, *arguments))
        return future

    def result(self, future: Future[T]) -> T:
        return future.result()

    def check(self) -> None:
        """Raises if no task can end any more."""

    def stop(self) -> None:
        """Asks the running tasks to return what they have."""

    def close(self) -> None:
        """No target's process outlives this."""
        self.bench.judge.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_job: list[Bench] = []


def collect_seldom() -> None:
    """For a process that is opdiff's own. Examples are many small objects, and hardly any are in cycles."""
    gc.freeze()
    gc.set_threshold(10_000)


def _become_job(plan: Plan, stopped: Any) -> None:
    # In a session of its own, a job does not see the terminal's Ctrl-C; the run ends it once the report is safe.
    os.setsid()
    collect_seldom()
    _job.append(Bench(plan, lambda: stopped.value))

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _perform(task: Callable[..., T], *arguments: Any) -> T:
    return task(_job[0], *arguments)


class LocalPool(Pool):
    def __init__(self, plan: Plan) -> None:
        # Jobs already use every core.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        context = multiprocessing.get_context("spawn")
        self.width, self._earlier = plan.jobs, set(multiprocessing.active_children())
        self._stopped = context.RawValue("b", 0)
        self._executor = ProcessPoolExecutor(plan.jobs, context, _become_job, (plan, self._stopped))

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        try:
            return self._executor.submit(_perform, task, *arguments)
        except BrokenProcessPool:
            raise JobLost from None

    def result(self, future: Future[T]) -> T:
        try:
            return future.result()
        except BrokenProcessPool:
            raise (OutOfTime if self._stopped.value else JobLost) from None

    def stop(self) -> None:
        self._stopped.value = 1

    def close(self) -> None:
        # Each job's workers die with it.
        for job in set(multiprocessing.active_children()) - self._earlier:
            job.kill()
        self._executor.shutdown(cancel_futures=True)

"""Where tasks run: in this process, or in local jobs. A task is a function of a job that can be pickled."""

import ctypes
import gc
import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, TypeAlias

import psutil

from ..judging.workers import DEFAULT_MEMORY
from ..triage.causes import Unsaved
from .config import Config
from .job import Job

POLL_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


class Done(NamedTuple):
    result: Any = None
    error: BaseException | None = None


class Lost:
    """The job's process was killed before its task ended."""


Task: TypeAlias = Callable[[Job], Any]
Deliver: TypeAlias = Callable[[Unsaved | Done | Lost], object]
"""It gets each failure as soon as the task sees it, and then how the task ended."""


def perform(task: Task, job: Job, save: Callable[[Unsaved], object]) -> Done:
    job.save = save
    try:
        return Done(task(job))
    except BaseException as error:
        return Done(error=error)


class Executor(AbstractContextManager["Executor"]):
    width = 1
    """How many tasks may run at a time."""

    def submit(self, task: Task, deliver: Deliver) -> None:
        raise NotImplementedError

    def poll(self) -> None:
        """Waits briefly, and delivers what has come."""

    def stop(self) -> None:
        """Asks the running tasks to return what they have."""

    def close(self) -> None:
        """Ends the processes of all jobs and targets."""

    def __exit__(self, *_: object) -> None:
        self.close()


class InProcessExecutor(Executor):
    def __init__(self, job: Job) -> None:
        self.job = job

    def submit(self, task: Task, deliver: Deliver) -> None:
        deliver(perform(task, self.job, deliver))

    def close(self) -> None:
        self.job.workers.close()


def _serve(connection: Connection, config: Config, stopped: Any) -> None:
    # In a session of its own, a job does not see the terminal's Ctrl-C. The run ends it once the report is safe.
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    # Past its cap, a job gets a MemoryError, which is reported. The kernel would kill some process without a word.
    cap = psutil.Process().memory_info().data + max(config.memory, DEFAULT_MEMORY)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (cap, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    # Examples are many small objects, and hardly any are in cycles.
    gc.freeze()
    gc.set_threshold(10_000)
    job = Job(config, lambda: stopped.value)
    while True:
        connection.send(perform(connection.recv(), job, connection.send))


class LocalExecutor(Executor):
    def __init__(self, config: Config) -> None:
        self._config, self.width, self._context = config, config.jobs, multiprocessing.get_context("fork")
        self._stopped = self._context.RawValue("b", 0)
        self._jobs: dict[Connection, BaseProcess] = {}
        self._busy: dict[Connection, Deliver] = {}

    def _start_job(self) -> Connection:
        ours, theirs = self._context.Pipe()
        with theirs:
            self._jobs[ours] = self._context.Process(target=_serve, args=(theirs, self._config, self._stopped))
            self._jobs[ours].start()
        return ours

    def _end_job(self, connection: Connection) -> None:
        """Kills a job, whose workers die with it."""
        process = self._jobs.pop(connection)
        process.kill()
        process.join()
        connection.close()

    def submit(self, task: Task, deliver: Deliver) -> None:
        connection = next((each for each in self._jobs if each not in self._busy), None) or self._start_job()
        self._busy[connection] = deliver
        # The next poll finds out that the job is dead.
        with suppress(OSError):
            connection.send(task)

    def poll(self) -> None:
        ready = wait(self._busy, POLL_SECONDS)
        for connection in [each for each in self._busy if each in ready]:
            try:
                message = connection.recv()
            except (EOFError, OSError):
                message = Lost()
                self._end_job(connection)
            (self._busy[connection] if isinstance(message, Unsaved) else self._busy.pop(connection))(message)

    def stop(self) -> None:
        self._stopped.value = 1

    def close(self) -> None:
        for connection in list(self._jobs):
            self._end_job(connection)

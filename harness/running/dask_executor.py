"""Runs tasks on a Dask cluster. Its workers outlive the run, so they keep its targets only while it is alive."""

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from ..budget import UNLIMITED, OutOfTime
from ..errors import BadInput
from .config import Config
from .executors import POLL_SECONDS, Deliver, Done, Executor, Lost, Task, perform
from .job import Job

_CONNECT_SECONDS = 10
_HEARTBEAT_SECONDS = 1
LEASE_SECONDS = 10
_STOPPED = -1


class _Lease:
    """A run's jobs on one worker, one for each thread. Once the lease is over, tasks stop and targets end."""

    def __init__(self, run: str, client: Any) -> None:
        self.budget, self.idle, self.busy = UNLIMITED.within(LEASE_SECONDS), list[Job](), 0
        threading.Thread(target=self._watch, args=[run, client], daemon=True).start()

    def _watch(self, run: str, client: Any) -> None:
        # Each worker asks the scheduler by itself, so that a stalled one delays no other.
        last = None
        while True:
            with suppress(Exception, CancelledError):
                beat = client.sync(client.scheduler.get_metadata, keys=[run], callback_timeout=_HEARTBEAT_SECONDS)
                if beat != last:
                    last, self.budget = beat, UNLIMITED.within(0 if beat == _STOPPED else LEASE_SECONDS)
            with _lock:
                if self.budget.is_spent and not self.busy:
                    del _leases[run]
                    break
            time.sleep(_HEARTBEAT_SECONDS / 2)
        for job in self.idle:
            job.workers.close()


_lock = threading.Lock()
_leases: dict[str, _Lease] = {}


def _perform(run: str, config: Config, key: str, task: bytes) -> bytes:
    from distributed import Queue, get_client

    client = get_client()
    with _lock:
        lease = _leases[run] = _leases.get(run) or _Lease(run, client)
        job = lease.idle.pop() if lease.idle else Job(config, lambda: lease.budget.is_spent)
        lease.busy += 1
    try:
        done = perform(pickle.loads(task), job, lambda record: Queue(run, client).put(pickle.dumps((key, record))))
        return pickle.dumps(done)
    finally:
        with _lock:
            lease.idle.append(job)
            lease.busy -= 1


class DaskExecutor(Executor):
    def __init__(self, config: Config) -> None:
        try:
            from distributed import Client, Queue
        except ImportError:
            raise BadInput("--scheduler needs Dask; in opdiff's checkout, run: pip install '.[dask]'") from None
        # It logs tracebacks of its own when the scheduler goes.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client = Client(config.scheduler, timeout=_CONNECT_SECONDS)
            self._client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            raise BadInput(f"no Dask scheduler with a worker at {config.scheduler}: {error}") from None
        self._config, self._run = config, f"opdiff-{uuid.uuid4().hex}"
        self.width = sum(self._client.nthreads().values())
        self._failures = Queue(self._run, self._client)
        self._running: dict[str, tuple[Any, Deliver]] = {}
        self._patience, self._stopped = UNLIMITED, threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _beat(self) -> None:
        for beat in count():
            # A nanny needs a few seconds to start its worker again.
            self._patience, is_stopped = self._patience.within(LEASE_SECONDS), self._stopped.is_set()
            with suppress(Exception, CancelledError):
                self._client.set_metadata([self._run], _STOPPED if is_stopped else beat)
                self._patience = UNLIMITED if self._client.nthreads() else self._patience
            if is_stopped:
                return
            self._stopped.wait(_HEARTBEAT_SECONDS)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        lost = f"the Dask scheduler at {self._config.scheduler}; --resume continues the run"
        try:
            if self._client.status != "running":
                raise CancelledError
            if self._patience.is_spent:
                raise BadInput(f"lost every worker of {lost}")
            yield
        # Dask has many ways to say that a connection is gone.
        except (OSError, CancelledError, RuntimeError, AttributeError):
            raise BadInput(f"lost {lost}") from None

    def submit(self, task: Task, deliver: Deliver) -> None:
        key = uuid.uuid4().hex
        with self._connected():
            future = self._client.submit(_perform, self._run, self._config, key, pickle.dumps(task), key=key)
        self._running[key] = future, deliver

    def poll(self) -> None:
        time.sleep(POLL_SECONDS / 5)
        with self._connected():
            # A task's failures are all in the queue before it ends.
            endings = {key: self._ending(future) for key, (future, _) in self._running.items() if future.done()}
            failures = list(map(pickle.loads, self._failures.get(batch=True)))
        for key, record in (each for each in failures if each[0] in self._running):
            self._running[key][1](record)
        for key, ending in endings.items():
            self._running.pop(key)[1](ending)

    def _ending(self, future: Any) -> Done | Lost:
        from distributed import KilledWorker

        try:
            done = pickle.loads(future.result())
        except KilledWorker:
            return Lost()
        return Lost() if isinstance(done.error, OutOfTime) and not self._stopped.is_set() else done

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        self._heart.join(_HEARTBEAT_SECONDS)
        self._client.close()

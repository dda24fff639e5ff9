"""Runs tasks on a Dask cluster. Its workers outlive the run, so they hold its targets only on a lease."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, TypeVar

from ..budget import UNLIMITED, Budget, OutOfTime
from ..errors import BadInput
from .bench import Bench
from .plan import Plan
from .pools import JobLost, Pool

T = TypeVar("T")
_CONNECT_SECONDS = 10
_RENEWAL_SECONDS = 1
LEASE_SECONDS = 10


class _Lease:
    """A run's benches on one worker, one for each thread. Once the lease is over, tasks stop and targets end."""

    def __init__(self, run: str) -> None:
        self.budget = UNLIMITED.within(LEASE_SECONDS)
        self.idle: list[Bench] = []
        self.busy = 0
        threading.Thread(target=self._watch, args=[run], daemon=True).start()

    def _watch(self, run: str) -> None:
        while True:
            time.sleep(0.1)
            with _lock:
                if self.budget.is_spent and not self.busy:
                    del _leases[run]
                    break
        for bench in self.idle:
            bench.judge.close()


_lock = threading.Lock()
_leases: dict[str, _Lease] = {}


def _renew(run: str, seconds: float) -> None:
    with _lock:
        if run in _leases:
            _leases[run].budget = Budget().within(seconds)


def _perform(run: str, plan: Plan, task: Callable[..., T], *arguments: Any) -> T | None:
    with _lock:
        lease = _leases[run] = _leases.get(run) or _Lease(run)
        bench = lease.idle.pop() if lease.idle else Bench(plan, lambda: lease.budget.is_spent)
        lease.busy += 1
    try:
        return task(bench, *arguments)
    except OutOfTime:
        return None
    finally:
        with _lock:
            lease.idle.append(bench)
            lease.busy -= 1


class Cluster(Pool):
    def __init__(self, plan: Plan) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise BadInput("--scheduler needs Dask; in opdiff's checkout, run: pip install '.[dask]'") from None
        # It logs tracebacks of its own when the scheduler goes.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client = Client(plan.scheduler, timeout=_CONNECT_SECONDS)
            self._client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            raise BadInput(f"no Dask scheduler with a worker at {plan.scheduler}: {error}") from None
        self._plan, self._run, self.width = plan, uuid.uuid4().hex, sum(self._client.nthreads().values())
        self._executor = self._client.get_executor(pure=False)
        self._patience, self._stopped = UNLIMITED, threading.Event()
        self._renewer = threading.Thread(target=self._keep_leases, daemon=True)
        self._renewer.start()

    def _keep_leases(self) -> None:
        while not self._stopped.wait(_RENEWAL_SECONDS):
            if self._tell_workers(LEASE_SECONDS):
                self._patience = UNLIMITED
            else:
                # A nanny needs a few seconds to start its worker again.
                self._patience = self._patience.within(LEASE_SECONDS)
        self._tell_workers(0)

    def _tell_workers(self, lease_seconds: float) -> bool:
        """Whether there are any."""
        # Dask has many ways to say that a connection is gone.
        with suppress(Exception, CancelledError):
            return bool(self._client.run(_renew, self._run, lease_seconds, on_error="ignore"))
        return False

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        if self._client.status != "running":
            raise self._lost("the Dask scheduler")
        return self._executor.submit(_perform, self._run, self._plan, task, *arguments)

    def result(self, future: Future[T]) -> T:
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        try:
            result = future.result()
        except KilledWorker:
            raise JobLost from None
        except (CancelledError, CommClosedError):
            raise self._lost("the Dask scheduler") from None
        if result is None:
            raise OutOfTime if self._stopped.is_set() else JobLost
        return result

    def check(self) -> None:
        if self._patience.is_spent:
            raise self._lost(
                "every worker of the Dask scheduler" if self._client.status == "running" else "the Dask scheduler"
            )

    def _lost(self, what: str) -> BadInput:
        return BadInput(f"lost {what} at {self._plan.scheduler}; --resume continues the run")

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        self._renewer.join(_RENEWAL_SECONDS)
        self._client.close()

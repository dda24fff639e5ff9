"""Where shards run: in local processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress

from .bench import release
from .errors import BadInput
from .plan import Plan

_CONNECT_SECONDS = 10


def _become_job() -> None:
    # In a session of its own, a job does not see the terminal's Ctrl-C; the run ends it once the report is safe.
    os.setsid()

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _local(plan: Plan) -> Iterator[tuple[Executor, int]]:
    # Jobs already use every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    earlier = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(plan.jobs, multiprocessing.get_context("spawn"), _become_job)
    try:
        yield executor, plan.jobs
    finally:
        # Each job's workers die with it.
        for job in set(multiprocessing.active_children()) - earlier:
            job.kill()
        executor.shutdown(cancel_futures=True)


@contextmanager
def _dask(plan: Plan, run: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise BadInput("--scheduler needs Dask; in opdiff's checkout, run: pip install '.[dask]'") from None
    # It logs tracebacks of its own when the scheduler goes.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(plan.scheduler, timeout=_CONNECT_SECONDS)
        client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(f"no Dask scheduler with a worker at {plan.scheduler}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except KilledWorker as error:
            raise BrokenProcessPool(str(error)) from error
        except (CancelledError, CommClosedError):
            raise BadInput(f"lost the Dask scheduler at {plan.scheduler}; --resume continues the run") from None
        finally:
            with suppress(OSError):
                client.run(release, run, on_error="ignore")


@contextmanager
def jobs(plan: Plan, run: str) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
    with _dask(plan, run) if plan.scheduler else _local(plan) as started:
        yield started

"""Runs models on a target in its own process, and turns that process's death or silence into an answer."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil

from ..engine.numerics.tensor import Feeds, Plain
from . import crashes, vitals, wire
from .targets import Target, TargetError

# With a backtrace in each message, all errors of a runtime in Rust would read alike.
ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "RUST_BACKTRACE": "0"}
# With a low threshold, such as Dask sets, glibc hands each model's memory back, and faults it in again for the next.
ENVIRONMENT["MALLOC_TRIM_THRESHOLD_"] = str(2**26)
DEFAULT_ENVIRONMENT = {
    # glibc then fills fresh memory, so that an output which is never written cannot pass as zeros.
    "MALLOC_PERTURB_": "165",
    "MALLOC_MMAP_THRESHOLD_": str(2**24),
    # Jobs already use every core, and a process with threads cannot fork safely.
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_NUM_THREADS": "1",
}
OUT_OF_MEMORY = "used more than the memory cap"
_START_SECONDS = 300
_GLANCE_SECONDS, _POLL_SECONDS = 0.01, 0.1
_SLOWEST_BYTES_PER_SECOND = 2 * 2**20
_COPIES = 6
"""Of a model and its inputs, which a worker may hold beyond the cap."""
_HOUSEKEEPING_INTERVAL = 200
_RUNS_PER_PROCESS = 20_000
_ALLOWED_GROWTH = 2**28
_HISTORY_BYTES = _LOG_BYTES = 2**20
_SECONDS_TO_DIE = 3


@dataclass(frozen=True)
class Answer:
    outputs: list[list[Plain]] = field(default_factory=list)
    """Per step."""
    failure: str = ""
    """Empty, or a verdict: unsupported, error, crash or timeout."""
    message: str = ""
    step: int = 0
    ending: str = ""
    """Of a crash: the signal, the exit status or the memory cap."""
    frames: Sequence[str] = ()
    """Where in the target it failed, innermost first."""
    history: tuple[bytes, ...] = field(default=(), repr=False)
    """The last requests that its process had served before."""


class _Lost(Exception):
    """The serving process is gone, or has to go."""

    def __init__(self, failure: str = "crash", message: str = "") -> None:
        self.failure, self.message = failure, message


def _signal_name(number: int) -> str:
    """Real-time signals have none."""
    return {each.value: each.name for each in signal.Signals}.get(number, f"signal {number}")


def request_for(model: bytes, steps: Sequence[Feeds], reuse: bool = False, threads: int = 1, **more: Any) -> bytes:
    boxed = [[(name, wire.boxed(feed)) for name, feed in feeds.items()] for feeds in steps]
    return wire.pack({"model": model, "steps": boxed, "reuse": reuse, "threads": threads} | more)


def runs_in(history: Iterable[bytes]) -> Iterator[tuple[bytes, list[Feeds], bool]]:
    """Yields the model, the steps and the `reuse` flag of each plain run in a history."""
    for request in map(wire.unpack, history):
        if "model" in request and "options" not in request:
            yield request["model"], list(map(dict, request["steps"])), request["reuse"]


class Worker:
    def __init__(self, target: Target, memory: int, while_waiting: Callable[[], object] = tuple) -> None:
        """Starts the import and returns.

        `memory` caps the resident size of the process that runs models, in bytes. `while_waiting` may raise, to give
        up on an answer.
        """
        self.target, self._memory, self._while_waiting = target, memory, while_waiting
        self._history: deque[bytes] = deque()
        self.version = self.prefix = self.location = ""
        self.max_opset: int | None = None
        self.largest: int | None = None
        self._roots: list[list[str]] = []
        self._connection: socket.socket | None = None
        self._launch()

    def _launch(self) -> None:
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_START_SECONDS)
        watched, self._lifeline = os.pipe()
        arguments = [self.target.adapter, dict(self.target.options), theirs.fileno(), watched]
        python = self.target.python or sys.executable
        # Another interpreter is there to run its own packages.
        inherited = {
            k: v for k, v in os.environ.items() if not (self.target.python and k in ("PYTHONPATH", "PYTHONHOME"))
        }
        inherited["OPDIFF_INSTALLED_FIRST"] = "1" if self.target.python else ""
        try:
            self._parent = subprocess.Popen(
                [python, str(Path(__file__).with_name("worker.py")), json.dumps(arguments)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=(theirs.fileno(), watched),
                env=DEFAULT_ENVIRONMENT | inherited | ENVIRONMENT,
                start_new_session=True,
            )
        except OSError as error:
            self._release()
            raise TargetError(f"target {self.target.name}: cannot run {python}: {error.strerror}") from None
        finally:
            theirs.close()
            os.close(watched)

    def connect(self) -> None:
        """Waits until the target is ready, or raises TargetError."""
        if self._connection:
            return
        if self._parent.poll() is not None:
            self.close()
            self._launch()
        connection, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [b"." if self.version else b"?"], [theirs.fileno()])
            self._await_start(self._control)
            self._child = psutil.Process(self._read_number())
            self._await_start(connection)
            hello = json.loads(wire.receive(connection))
        except (OSError, EOFError, psutil.Error):
            hello = {
                "broken": f"its process ended while starting. {crashes.last_words(self._printed())}",
                "missing": False,
            }
        if "broken" in hello:
            connection.close()
            self.close()
            raise TargetError(self.target.cannot_start(hello["broken"], hello["missing"]), missing=hello["missing"])
        self._connection, self._runs, self._settled_size, self._history_size = connection, 0, 0, 0
        self._history.clear()
        self._readable = select.poll()
        self._readable.register(connection.fileno(), select.POLLIN)
        self._readable.register(self._control.fileno(), select.POLLIN)
        if hello:
            self.version, self.max_opset, self.largest = hello["version"], hello["max_opset"], hello["largest"]
            self._roots, self.prefix = hello["roots"], hello["prefix"]
            self.location = hello["location"]

    def _await_start(self, source: socket.socket) -> None:
        for _ in range(round(_START_SECONDS / _POLL_SECONDS)):
            if wait([source], _POLL_SECONDS):
                return
            self._keep_waiting(self.close)
        raise TimeoutError

    def _keep_waiting(self, give_up: Callable[[], object]) -> None:
        try:
            self._while_waiting()
        except BaseException:
            give_up()
            raise

    def _read_number(self) -> int:
        text = self._control.recv(12, socket.MSG_WAITALL)
        if not text:
            raise EOFError
        return int(text)

    def run(
        self, model: bytes, steps: Sequence[Feeds], timeout: float, reuse: bool = False, threads: int = 1, **more: Any
    ) -> Answer:
        """Consecutive runs of one model with `reuse` load it once.

        `more` may hold further `options` for the adapter, or `explain`, which asks a fresh process for its frames;
        or the `folder` of the model's data files and their size, `external`.
        """
        request = request_for(model, steps, reuse, threads, **more)
        answer = self._request(request, timeout, "explain" in more, more.get("external", 0))
        # Data files may be gone by the time that a history is run again.
        if "folder" not in more:
            self._history.append(request)
            self._history_size += len(request)
        while self._history_size > _HISTORY_BYTES:
            self._history_size -= len(self._history.popleft())
        return answer

    def call(self, function: str, *arguments: Any, timeout: float) -> Answer:
        """Calls one of the adapter's optional functions, whose result is the answer's only output."""
        return self._request(wire.pack({"call": function, "arguments": arguments}), timeout)

    def _request(self, request: bytes, timeout: float, explains: bool = False, external: int = 0) -> Answer:
        """`external` is the size of the weights that the worker reads by itself."""
        self.connect()
        history, log_start = tuple(self._history), self._log_size()
        try:
            reply = self._exchange(request, timeout, len(request) + external, None if explains else log_start)
        except _Lost as lost:
            if explains and lost.message:
                self._abort()
            status, log = self.recycle(), self._printed(log_start)
            cause = f"killed by {_signal_name(-status)}" if status < 0 else f"exited with status {status}"
            message = lost.message or f"{cause}. {crashes.last_words(log)}".strip()
            ending = "" if lost.failure != "crash" else OUT_OF_MEMORY if lost.message else cause
            return Answer([], lost.failure, message, 0, ending, crashes.frames(log, self._roots), history)
        self._runs += 1
        self._recycle_if_worn()
        return Answer(**wire.unpack(reply), history=history)

    def _exchange(self, request: bytes, timeout: float, size: int, log_start: int | None) -> bytearray:
        """Without `log_start`, a crashing process is given the time to print its backtrace."""
        assert self._connection
        timeout, memory = timeout + size / _SLOWEST_BYTES_PER_SECOND, self._memory + _COPIES * size
        start, spent = time.monotonic(), None
        try:
            wire.send(self._connection, request)
            if not self._readable.poll(_GLANCE_SECONDS * 1000) and log_start is not None:
                self._hasten_abort(log_start)
            while not (ready := dict(self._readable.poll(_POLL_SECONDS * 1000))):
                self._keep_waiting(self.recycle)
                if vitals.resident_size(self._child) > memory:
                    raise _Lost("crash", f"{OUT_OF_MEMORY} of {self._memory / 2**30:.3g} GiB")
                # Measured from the first poll, which spares quick runs the cost.
                waited, computed = time.monotonic() - start, vitals.processor_seconds(self._child)
                spent = computed - _POLL_SECONDS if spent is None else spent
                if waited > timeout and not vitals.is_starved(self._child, computed - spent, waited, timeout):
                    raise _Lost("timeout", f"no answer within {timeout:.3g} s")
            if self._connection.fileno() not in ready:
                raise _Lost
            return wire.receive(self._connection)
        except (OSError, EOFError, psutil.Error):
            raise _Lost from None

    def _hasten_abort(self, log_start: int) -> None:
        """Before Rust aborts, it spends a tenth of a second on a backtrace that no setting turns off."""
        # What a user's target prints may come from a process that it survives.
        if self.target.codebase and crashes.RUST_ABORT in self._printed(log_start):
            self._child.send_signal(signal.SIGABRT)

    def _recycle_if_worn(self) -> None:
        if self._runs % _HOUSEKEEPING_INTERVAL:
            return
        self._log.truncate(0)
        with suppress(psutil.Error):
            size = self._child.memory_info().rss
            self._settled_size = self._settled_size or size
            if self._runs >= _RUNS_PER_PROCESS or size > min(self._settled_size + _ALLOWED_GROWTH, self._memory):
                self.recycle()

    def recycle(self) -> int:
        """Ends the process that runs models, so that the next one gets a fresh one. Returns its exit status."""
        if not self._connection:
            return 0
        with suppress(psutil.Error):
            # Listing children reads all of /proc, and a process that has crashed has none.
            for process in [*self._child.children(recursive=True), self._child] if self._child.is_running() else ():
                process.kill()
        self._connection.close()
        self._connection = None
        try:
            return self._read_number()
        except (OSError, EOFError):
            return self._parent.wait()

    def _abort(self) -> None:
        """Has a process that hangs say where."""
        with suppress(psutil.Error):
            self._child.send_signal(signal.SIGABRT)
            wait([self._control], _SECONDS_TO_DIE)

    def _log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def _printed(self, start: int = 0) -> str:
        size = self._log_size()
        return os.pread(self._log.fileno(), _LOG_BYTES, max(start, size - _LOG_BYTES)).decode(errors="replace")

    def close(self) -> None:
        if self._log.closed:
            return
        with suppress(ProcessLookupError):
            os.killpg(self._parent.pid, signal.SIGKILL)
        self._parent.wait()
        if self._connection:
            self._connection.close()
            self._connection = None
        self._release()

    def _release(self) -> None:
        self._log.close()
        self._control.close()
        os.close(self._lifeline)

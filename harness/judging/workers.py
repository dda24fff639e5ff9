"""The worker processes of the targets."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache, partial
from importlib.metadata import version
from statistics import mean
from typing import Any

from ...engine.example import Example
from ...engine.facts import facts
from ...engine.registry import OPERATORS
from ...oracles.process import Answer, Worker
from ...oracles.targets import BUILT_IN, parse
from ..budget import OutOfTime

DEFAULT_TIMEOUT = 10.0
DEFAULT_MEMORY = 4 * 2**30
_TIMINGS_KEPT = 15
_THREADS = 4


def threads_for(example: Example) -> int:
    """Returns the number of threads. A small model gets one, since starting more would double its cost."""
    return 1 if example.is_small else _THREADS


class Workers(AbstractContextManager["Workers"]):
    """Holds one worker for each target, and starts it when it is first needed. Only `Runner` sends them models."""

    def __init__(
        self, timeout: float = DEFAULT_TIMEOUT, memory: int = DEFAULT_MEMORY, is_stopped: Callable[[], bool] = bool
    ) -> None:
        self.timeout, self.memory, self._is_stopped = timeout, memory, is_stopped
        self.target = cache(parse)
        self._workers: dict[str, Worker] = {}
        self._versions: dict[str, str] = {}
        self.hanging: defaultdict[str, set[object]] = defaultdict(set)
        """By target, the parts of the models whose hang, or use of all memory, is on record."""
        self._seconds: defaultdict[str, deque[float]] = defaultdict(partial(deque, maxlen=_TIMINGS_KEPT))

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def check_time(self) -> None:
        if self._is_stopped():
            raise OutOfTime

    def launch(self, names: Iterable[str]) -> None:
        """Starts these targets without waiting for them, so that they import at the same time."""
        for name in names:
            if name not in self._workers and self.target(name).adapter:
                self._workers[name] = Worker(self.target(name), self.memory, self.check_time)

    def worker(self, name: str) -> Worker:
        self.launch([name])
        self._workers[name].connect()
        self._versions[name] = self._workers[name].version
        return self._workers[name]

    def version(self, name: str) -> str:
        # A target that has crashed is not started again for this, since the crash has to be recorded first.
        if name not in self._versions:
            self._versions[name] = self.worker(name).version if self.target(name).adapter else version("opdiff")
        return self._versions[name]

    def is_too_large(self, name: str, example: Example) -> bool:
        """Whether the example would take too long on a target that interprets."""
        return bool(self.target(name).adapter) and example.largest > (self.worker(name).largest or example.largest)

    def full_timeout(self, name: str) -> float:
        return self.timeout * self.target(name).patience

    def brief_timeout(self, name: str) -> float:
        """Returns a timeout well above the target's usual pace, for reducing a hang. No verdict rests on it."""
        return min(self.full_timeout(name), max(0.3, 30 * mean(self._seconds.get(name) or [0.1])))

    def restart(self, name: str) -> None:
        """Makes the target's next answer come from a fresh process."""
        if name in self._workers:
            self._workers[name].recycle()

    def call(self, name: str, function: str, *arguments: Any) -> Answer:
        self.check_time()
        return self.worker(name).call(function, *arguments, timeout=self.full_timeout(name))

    def announce(self, name: str, examples: Iterable[Example]) -> None:
        """Tells a target that works in batches what it is about to be asked. It gives no answer yet."""
        self.call(name, "prepare", [(self.bytes_for(name, each), feeds) for each in examples for feeds in each.steps])

    def ask(self, name: str, example: Example, timeout: float, reuse: bool, **more: Any) -> Answer:
        """Returns the target's answer. `more` goes to `Worker.run`."""
        self.check_time()
        worker = self.worker(name)
        if limit := self._limit_met(name, example):
            return Answer(failure="unsupported", message=limit)
        serialized, start = self.bytes_for(name, example), time.monotonic()
        if example.folder:
            more |= {"folder": example.folder, "external": example.external_bytes}
        answer = worker.run(serialized, example.steps, timeout, reuse, threads_for(example), **more)
        if not answer.failure:
            self._seconds[name].append(time.monotonic() - start)
        return answer

    def _limit_met(self, name: str, example: Example) -> str:
        target, newest, model = self.target(name), self.worker(name).max_opset, example.model
        if newest and model.opsets.get("", 0) > newest:
            return f"its newest opset is {newest}"
        # The engine's own oracles know every dialect.
        if model.dialect != target.dialect and not target.keeps_functions and any(map(OPERATORS.dialects, model.ops)):
            return f"the model is in the dialect of {model.dialect}"
        foreign = [op for op in model.ops if facts(op).only_in not in ("", target.dialect)]
        if foreign and target.plain_product in BUILT_IN and not target.keeps_functions:
            return f"only {facts(foreign[0]).only_in} defines {foreign[0]}"
        return ""

    def bytes_for(self, name: str, example: Example) -> bytes:
        return example.proto.SerializeToString() if self.target(name).keeps_functions else example.serialized

"""The processes that give the targets' answers."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from statistics import mean, median
from typing import Any, Self

from ...engine.example import Example
from ...engine.registry import OPERATORS
from ...oracles.process import Answer, Worker
from ...oracles.targets import Target, parse
from ..budget import UNLIMITED, OutOfTime

DEFAULT_TIMEOUT = 10.0
DEFAULT_MEMORY = 4 * 2**30
_SLOW_SECONDS = 0.015
_SECONDS_TO_CONFIRM_A_HANG = 2.0
_TIMINGS_KEPT = 15
_THREADS = 4


def threads_for(example: Example) -> int:
    """Runtimes share out only large work, and starting threads would double the cost of a small model."""
    return 1 if example.is_small else _THREADS


class Workers:
    """One for each target, started when first needed."""

    def __init__(
        self, timeout: float = DEFAULT_TIMEOUT, memory: int = DEFAULT_MEMORY, is_stopped: Callable[[], bool] = bool
    ) -> None:
        self.timeout, self.memory, self._is_stopped = timeout, memory, is_stopped
        self.budget = UNLIMITED
        """Once it is spent, or the run is stopped, asking or waiting raises OutOfTime."""
        self._targets: dict[str, Target] = {}
        self._workers: dict[str, Worker] = {}
        self._versions: dict[str, str] = {}
        self._seconds: defaultdict[str, deque[float]] = defaultdict(partial(deque, maxlen=_TIMINGS_KEPT))
        # The engine's verdict and the blame rest on answers that were often just given.
        self._latest: Example | None = None
        self._latest_answers: dict[str, Answer] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def check_time(self) -> None:
        if self.budget.is_spent or self._is_stopped():
            raise OutOfTime

    def target(self, name: str) -> Target:
        if name not in self._targets:
            self._targets[name] = parse(name)
        return self._targets[name]

    def launch(self, names: Iterable[str]) -> None:
        """Lets several targets import at the same time."""
        for name in names:
            if name not in self._workers and self.target(name).adapter:
                self._workers[name] = Worker(self.target(name), self.memory, self.check_time)

    def worker(self, name: str) -> Worker:
        self.launch([name])
        self._workers[name].connect()
        self._versions[name] = self._workers[name].version
        return self._workers[name]

    def version(self, name: str) -> str:
        """Once it is known, a crashed target is not started again for it: the crash has to be recorded first."""
        if name not in self._versions:
            self._versions[name] = self.worker(name).version if self.target(name).adapter else version("opdiff")
        return self._versions[name]

    def is_too_large(self, name: str, example: Example) -> bool:
        """For a target that interprets. It is spared such an example, unless the user has brought it."""
        return bool(self.target(name).adapter) and example.largest > (self.worker(name).largest or example.largest)

    def usual_seconds(self, name: str) -> float:
        """How long the target has lately taken for a model."""
        return median(self._seconds.get(name) or [0.0])

    def full_timeout(self, name: str) -> float:
        return self.timeout * self.target(name).patience

    def confirming_timeout(self, name: str) -> float:
        """For a model on which a saved case says that it will hang."""
        return min(self.timeout, _SECONDS_TO_CONFIRM_A_HANG) * self.target(name).patience

    def brief_timeout(self, name: str) -> float:
        """Enough to tell a hang from this target's usual pace, when many have to be told."""
        return min(self.full_timeout(name), max(0.3, 30 * mean(self._seconds.get(name) or [0.1])))

    def forget(self) -> None:
        """Lets go of the last example and its answers, which may be large."""
        self._latest, self._latest_answers = None, {}

    def restart(self, name: str, history: Iterable[bytes] = ()) -> None:
        """Makes the target's next answer come from a fresh process, which has run only `history`."""
        self.forget()
        if name in self._workers:
            self._workers[name].recycle()
        for request in history if self.target(name).adapter else ():
            self.check_time()
            self.worker(name).request(request, self.full_timeout(name))

    def answer(
        self, name: str, example: Example, timeout: float | None = None, *, again: bool = False, reuse: bool = False
    ) -> Answer:
        """With `reuse`, a slow target keeps the model loaded, in case only the inputs differ next time."""
        if example is not self._latest:
            self._latest, self._latest_answers = example, {}
        if again or name not in self._latest_answers:
            is_kept = reuse and self.usual_seconds(name) > _SLOW_SECONDS
            self._latest_answers[name] = self.ask(name, example, timeout, is_kept)
        return self._latest_answers[name]

    def take_as_answer(self, name: str, example: Example, answer: Answer) -> None:
        """For one that came with the answers to other examples."""
        if example is not self._latest:
            self._latest, self._latest_answers = example, {}
        self._latest_answers[name] = answer

    def prepare(self, name: str, examples: Iterable[Example]) -> None:
        """Tells a target that works in batches what it is about to be asked."""
        upcoming = [(self.bytes_for(name, example), feeds) for example in examples for feeds in example.steps]
        self.call(name, "prepare", upcoming)

    def imports(self, name: str, examples: Sequence[Example]) -> Sequence[bool | None]:
        """Most refusals come from a runtime's importer, which is quick. None where it cannot be asked alone."""
        has_data = any(each.folder for each in examples)
        can_ask = self.target(name).adapter and not has_data and self.worker(name).has_importer
        verdicts = can_ask and self.call(name, "imports", [each.serialized for each in examples])
        return verdicts or [None] * len(examples)

    def call(self, name: str, function: str, *arguments: Any) -> Any:
        """Of one of the adapter's optional functions. None if there is no such function, or it fails."""
        self.check_time()
        return self.worker(name).call(function, *arguments, timeout=self.full_timeout(name))

    def ask(
        self,
        name: str,
        example: Example,
        timeout: float | None = None,
        reuse: bool = False,
        is_usual: bool = True,
        **more: Any,
    ) -> Answer:
        """`answer`, but nothing is remembered but the pace, of a usual model. `more` is for `Worker.run`."""
        self.check_time()
        worker = self.worker(name)
        if limit := self._limit_met(name, example):
            return Answer(failure="unsupported", message=limit)
        serialized = self.bytes_for(name, example)
        start = time.monotonic()
        more |= {"folder": example.folder, "external": example.external_bytes} if example.folder else {}
        answer = worker.run(
            serialized, example.steps, timeout or self.full_timeout(name), reuse, threads_for(example), **more
        )
        if not answer.failure and not reuse and is_usual:
            self._seconds[name].append(time.monotonic() - start)
        return answer

    def ask_all(self, name: str, timeouts: Mapping[Example, float]) -> dict[Example, Answer]:
        """`ask` for many at once. Those that are large, or that come after a crash, get no answer."""
        self.check_time()
        small = [e for e in timeouts if e.is_small and not (e.folder or self._limit_met(name, e))]
        runs, start = [(self.bytes_for(name, e), e.steps, timeouts[e]) for e in small], time.monotonic()
        answers = list(self.worker(name).run_all(runs))
        if answers and answers[-1].failure not in ("crash", "timeout"):
            self._seconds[name].append((time.monotonic() - start) / len(answers))
        return dict(zip(small, answers))

    def _limit_met(self, name: str, example: Example) -> str:
        target, newest, model = self.target(name), self.worker(name).max_opset, example.model
        if newest and model.opsets.get("", 0) > newest:
            return f"its newest opset is {newest}"
        # The engine's own oracles know every dialect.
        if model.dialect != target.dialect and not target.keeps_functions and any(map(OPERATORS.dialects, model.ops)):
            return f"the model is in the dialect of {model.dialect}"
        return ""

    def bytes_for(self, name: str, example: Example) -> bytes:
        return example.proto.SerializeToString() if self.target(name).keeps_functions else example.serialized

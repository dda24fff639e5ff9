"""Runs examples on targets and gives the verdicts."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import combinations
from statistics import mean, median
from types import TracebackType
from typing import Self

import numpy as np

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.evaluate import evaluate_node
from ..engine.example import Example, complete, declared_type
from ..engine.ir.graph import Node, TensorType
from ..engine.numerics.tensor import Plain, Tensor, Value, from_plain
from ..engine.registry import OPERATORS
from ..oracles.process import Answer, Worker
from ..oracles.targets import WITNESSES, Target, parse
from .claims import compare_claim, judge_inference
from .compare import PASSED, Judgement, Verdict, compare, overall
from .lossy import shortcuts

DEFAULT_TIMEOUT = 10.0
DEFAULT_MEMORY = 4 * 2**30
_SLOW_SECONDS = 0.015
_TIMINGS_KEPT = 15
_WRONG_RESULTS = (Verdict.VALUE, Verdict.SHAPE, Verdict.DTYPE)


class Judge:
    """Holds one worker per target, each started when first needed."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT, memory: int = DEFAULT_MEMORY) -> None:
        self.timeout, self._memory = timeout, memory
        self._targets: dict[str, Target] = {}
        self._workers: dict[str, Worker] = {}
        self._seconds: defaultdict[str, deque[float]] = defaultdict(partial(deque, maxlen=_TIMINGS_KEPT))
        # The engine's verdict and the blame rest on answers that were often just given.
        self._latest: Example | None = None
        self._latest_answers: dict[str, Answer] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def target(self, name: str) -> Target:
        if name not in self._targets:
            self._targets[name] = parse(name)
        return self._targets[name]

    def launch(self, names: Iterable[str]) -> None:
        """Lets several targets import at the same time."""
        for name in names:
            if name not in self._workers and self.target(name).adapter:
                self._workers[name] = Worker(self.target(name), self._memory)

    def worker(self, name: str) -> Worker:
        self.launch([name])
        self._workers[name].connect()
        return self._workers[name]

    def version(self, name: str) -> str:
        return self.worker(name).version if self.target(name).adapter else version("opdiff")

    def usual_seconds(self, name: str) -> float:
        """How long the target has lately taken for a model."""
        return median(self._seconds[name] or [0.0])

    def is_slow(self, name: str) -> bool:
        return self.usual_seconds(name) > _SLOW_SECONDS

    def brief_timeout(self, name: str) -> float:
        """Enough to tell a hang from this target's usual pace, when many have to be told."""
        return min(self.timeout * self.target(name).patience, max(0.3, 30 * mean(self._seconds[name] or [0.1])))

    def forget(self, name: str) -> None:
        """Makes the target's next answer come from a fresh process."""
        self._latest = None
        if name in self._workers:
            self._workers[name].recycle()

    def answer(
        self, name: str, example: Example, timeout: float | None = None, *, again: bool = False, reuse: bool = False
    ) -> Answer:
        """With `reuse`, a slow target keeps the model loaded, in case only the inputs differ next time."""
        if example is not self._latest:
            self._latest, self._latest_answers = example, {}
        if again or name not in self._latest_answers:
            self._latest_answers[name] = self._ask(name, example, timeout, reuse and self.is_slow(name))
        return self._latest_answers[name]

    def prepare(self, name: str, examples: Iterable[Example]) -> None:
        """Tells a target that works in batches what it is about to be asked."""
        target = self.target(name)
        upcoming = [(_bytes_for(target, example), feeds) for example in examples for feeds in example.steps]
        self.worker(name).prepare(upcoming, self.timeout * target.patience)

    def _ask(self, name: str, example: Example, timeout: float | None, reuse: bool = False) -> Answer:
        target, worker, model = self.target(name), self.worker(name), example.model
        if worker.max_opset and model.opsets.get("", 0) > worker.max_opset:
            return Answer(failure="unsupported", message=f"its newest opset is {worker.max_opset}")
        # The engine's own oracles know every dialect.
        if model.dialect != target.dialect and not target.keeps_functions and any(map(OPERATORS.dialects, model.ops)):
            return Answer(failure="unsupported", message=f"the model is in the dialect of {model.dialect}")
        serialized = _bytes_for(target, example)
        start = time.monotonic()
        answer = worker.run(serialized, example.steps, timeout or self.timeout * target.patience, reuse)
        if not answer.failure and not reuse:
            self._seconds[name].append(time.monotonic() - start)
        return answer

    def verdict(
        self, name: str, example: Example, timeout: float | None = None, *, again: bool = False, reuse: bool = False
    ) -> Judgement:
        """End to end, on the model as it stands."""
        target = self.target(name)
        if not target.adapter:
            if example.undefined:
                return Judgement(Verdict.INCONCLUSIVE, "the specification leaves the behaviour undefined")
            return judge_inference(example) if target.infers else self._engine_verdict(example)
        answer = self.answer(name, example, timeout, again=again, reuse=reuse)
        judgement = _judge_answer(example, example.values, answer, target)
        if judgement.verdict == Verdict.VALUE and (shortcut := _shortcut(example, answer, target)):
            judgement = replace(judgement, detail=f"{judgement.detail}, {shortcut}", shortcut=shortcut)
        if judgement.verdict.is_finding and target.only_rewrites:
            untouched = self.verdict(target.baseline_name, example)
            if untouched.verdict != Verdict.PASS:
                return Judgement(
                    Verdict.INCONCLUSIVE, f"the untouched model is {untouched.verdict} on {target.baseline}"
                )
        return judgement

    def _engine_verdict(self, example: Example) -> Judgement:
        if dissenters := self.dissenters(example):
            judgement = self.verdict(dissenters[0], example)
            return replace(judgement, detail=f"{' and '.join(dissenters)} agree against it: {judgement.detail}")
        if any(self.verdict(witness, example).verdict == Verdict.PASS for witness in WITNESSES):
            return PASSED
        return Judgement(Verdict.INCONCLUSIVE, "no oracle confirms it, and no two agree against it")

    def dissenters(self, example: Example, accuser: str = "") -> list[str]:
        """Two independent oracles that give the same wrong result, provided that no witness sides with the engine."""
        wrong = []
        for name in dict.fromkeys([accuser, *WITNESSES] if accuser and self.target(accuser).codebase else WITNESSES):
            verdict = self.verdict(name, example).verdict
            if verdict == Verdict.PASS:
                return []
            if verdict in _WRONG_RESULTS:
                wrong.append(name)
        for first, second in combinations(wrong, 2):
            independent = self.target(first).codebase != self.target(second).codebase
            if independent and _agree(example, self.answer(first, example), self.answer(second, example)):
                return [first, second]
        return []

    def suspects(self, name: str, example: Example) -> Iterator[tuple[Node, int, dict[str, Value]]]:
        """Node by node: each node whose outputs do not follow from the target's own inputs, with step and inputs.

        Errors do not pile up this way, so it is far sharper than `verdict`. It gives leads, not findings: exposing the
        intermediates changes the model.
        """
        model = example.model
        everything = {output: TensorType() for node in model.graph.nodes for output in node.outputs if output}
        exposed = complete(
            replace(model, graph=replace(model.graph, outputs=everything)), example.steps, example.values
        )
        for step, (values, outputs) in enumerate(zip(example.values, self._ask(name, exposed, None).outputs)):
            observed, scope = dict(zip(everything, outputs)), dict(values)
            for node in model.graph.nodes:
                if _strays(node, example, values, scope, observed):
                    yield node, step, scope
                for output in filter(None, node.outputs):
                    if _differs_in_values(values[output], observed.get(output)):
                        scope[output] = from_plain(observed[output], declared_type([values[output]]))


def _bytes_for(target: Target, example: Example) -> bytes:
    return example.proto.SerializeToString() if target.keeps_functions else example.serialized


def _differs_in_values(expected: Value, actual: Plain) -> bool:
    """Whether a result can stand in for the engine's, and is not the very same."""
    if not isinstance(expected, Tensor) or not isinstance(actual, np.ndarray):
        return False
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return False
    # Of a float zero, only the target knows the sign.
    is_settled = expected.radius is None and (not expected.is_float or expected.value.all())
    return not (is_settled and (expected.value == actual).all())


def _strays(
    node: Node, example: Example, values: dict[str, Value], scope: dict[str, Value], observed: dict[str, Plain]
) -> bool:
    try:
        unchanged = all(scope[name] is values[name] for name in node.reads)
        results = (
            [values.get(name) for name in node.outputs] if unchanged else evaluate_node(node, example.model, scope)
        )
    except (InvalidModel, UnsupportedModel):
        return False
    pairs = ((result, observed.get(name)) for name, result in zip(node.outputs, results) if name and result)
    return any(compare(*pair).verdict.is_finding for pair in pairs)


def _shortcut(example: Example, answer: Answer, target: Target) -> str:
    for words, values in shortcuts(example):
        with suppress(InvalidModel):
            if _judge_answer(example, values, answer, target) == PASSED:
                return words
    return ""


def _judge_answer(example: Example, expected: Iterable[dict[str, Value]], answer: Answer, target: Target) -> Judgement:
    if example.undefined and answer.failure in ("", "error"):
        return PASSED
    if answer.failure:
        return Judgement(Verdict(answer.failure), answer.message, step=answer.step)
    names = example.model.graph.outputs
    judgements = []
    for step, (values, outputs) in enumerate(zip(expected, answer.outputs)):
        if len(outputs) != len(names):
            return Judgement(Verdict.SHAPE, f"expected {len(names)} outputs, got {len(outputs)}", step=step)
        for name, output in zip(names, outputs):
            judgement = (compare_claim if target.infers else compare)(values[name], output)
            judgements.append(replace(judgement, output=name, step=step) if judgement.verdict.is_finding else judgement)
    return overall(judgements)


def _agree(example: Example, first: Answer, second: Answer) -> bool:
    for values, ours, theirs in zip(example.values, first.outputs, second.outputs):
        for name, one, other in zip(example.model.graph.outputs, ours, theirs):
            expected = values[name]
            if not isinstance(expected, Tensor) or not isinstance(one, np.ndarray):
                return False
            radius = (
                2 * expected.final_radius if expected.final_radius is not None and one.shape == expected.shape else None
            )
            if compare(Tensor(one, one.dtype, radius), other).verdict.is_finding:
                return False
    return True

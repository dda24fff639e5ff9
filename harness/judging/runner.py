"""Runs examples on targets. Every execution goes through `Runner.run`, which hands each failure to the recorder."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate
from ...engine.example import Example
from ...engine.spelling import read
from ...oracles.process import runs_in
from .answers import judge_answer
from .blame import Blame, is_earlier_release
from .inferred_shapes import judge_inference
from .observation import LOST, Observation, parts_of
from .verdicts import Judgement, Verdict
from .workers import Workers


class Runner:
    def __init__(
        self, workers: Workers, record: Callable[[Observation], object] = lambda _: None, since: str = ""
    ) -> None:
        """`record` gets each failure. A target may not refuse a model that the release `since` passes."""
        self.workers, self._record, self.since = workers, record, since
        self.blame = Blame(workers, self.observe, self.call)
        self._latest: dict[str, Observation] = {}

    def run(
        self,
        name: str,
        example: Example,
        *,
        timeout: float | None = None,
        reuse: bool = False,
        without: Sequence[str] = (),
        explain: bool = False,
        must_run: bool = False,
    ) -> Observation:
        """Executes an example, judges the answer, and records it if it is a failure.

        With `reuse`, the model stays loaded for further inputs. `without` names passes for an optimizer to leave
        out. With `explain`, the process reports its native frames if it fails. With `must_run`, a refusal is an error.
        """
        target, full = self.workers.target(name), self.workers.full_timeout(name)
        if target.adapter:
            options: dict[str, Any] = {"options": {"without": without}} if without else {}
            options |= {"explain": True} if explain else {}
            answer = self.workers.ask(name, example, timeout or full, reuse, **options)
            seen = Observation(name, example, judge_answer(example, answer, target), answer)
        elif example.undefined:
            seen = Observation(name, example, Judgement(Verdict.INCONCLUSIVE, "no result is defined"))
        else:
            seen = Observation(name, example, judge_inference(example)) if target.infers else self.blame.engine(example)
        # An optimizer without its passes is not the target, and a run that was cut short has not failed.
        if without or (seen.verdict == Verdict.TIMEOUT and (explain or (timeout or full) < full)):
            return seen
        self.workers.hanging[name].update(parts_of(example) if seen.is_costly else ())
        if seen.verdict == Verdict.UNSUPPORTED and (must_run or self._ran_before(name, example)):
            judgement = Judgement(Verdict.ERROR, f"it ran before, and is unsupported now: {seen.judgement.detail}")
            seen = Observation(name, example, judgement, replace(seen.answer, ending=LOST))
        try:
            seen = self._latest[name] = self.blame.assigned(seen)
        finally:
            # A deadline may come while the baseline is asked. Then the target answers for the failure.
            if seen.fails:
                self._record(replace(seen, answer=replace(seen.answer, frames=())) if explain else seen)
        return seen

    def trial(self, name: str, example: Example, options: Mapping[str, str]) -> Observation:
        """Runs a recorded failure with other options, or written in another way. Only a crash or a hang is new."""
        answer = self.workers.ask(name, example, self.workers.full_timeout(name), False, options=options)
        seen = Observation(name, example, judge_answer(example, answer, self.workers.target(name)), answer)
        if seen.verdict.is_fatal and not options:
            self._record(seen)
        return seen

    def _ran_before(self, name: str, example: Example) -> bool:
        is_gated = is_earlier_release(self.since, name) and not example.undefined
        return is_gated and self.observe(self.since, example).verdict == Verdict.PASS

    def observe(self, name: str, example: Example) -> Observation:
        """Returns the target's last observation if that was of this example, and otherwise runs it."""
        latest = self._latest.get(name)
        return latest if latest and latest.example is example else self.run(name, example)

    def call(self, name: str, function: str, example: Example, step: int) -> Any:
        """Returns what an adapter's optional function makes of an example, or None if it is missing or fails."""
        answer = self.workers.call(name, function, self.workers.bytes_for(name, example), example.steps[step])
        if answer.failure in (Verdict.CRASH, Verdict.TIMEOUT):
            self._record(Observation(name, example, Judgement(Verdict(answer.failure), answer.message), answer))
        return None if answer.failure else answer.outputs[0][0]

    def restart(self, name: str, history: Iterable[bytes] = ()) -> None:
        """Gives the target a fresh process, and runs the examples of an earlier process's history in it."""
        self.workers.restart(name)
        for example, reuse in examples_in(history) if self.workers.target(name).adapter else ():
            self.run(name, example, reuse=reuse)


def examples_in(history: Iterable[bytes]) -> Iterator[tuple[Example, bool]]:
    for serialized, steps, reuse in runs_in(history):
        model = read(proto := onnx.load_from_string(serialized))
        try:
            values = [evaluate(model, feeds) for feeds in steps]
        except (InvalidModel, UnsupportedModel):
            values = None
        example = Example(model, tuple(steps), values is None, values)
        yield example if example.proto == proto else replace(example, written=proto), reuse

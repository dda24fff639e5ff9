"""Finds the site of a failure: the target's own frames, and the passes of an optimizer that it needs."""

from collections.abc import Callable, Sequence
from functools import cached_property

import onnx

from ...oracles.adapters.limits import nodes_of
from ..baseline.site import Site
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict

_TRIES_OF_A_FLAKE = 6


class Locator:
    def __init__(
        self, runner: Runner, failure: Observation, is_flaky: bool = False, history: Sequence[bytes] = ()
    ) -> None:
        self._runner, self._failure, self._history = runner, failure, history
        self._tries = _TRIES_OF_A_FLAKE if is_flaky else 1
        self._is_optimizers = bool(runner.workers.target(failure.target).baseline) and not failure.inherited
        self._timeout = runner.workers.brief_timeout(failure.target) if failure.verdict == Verdict.TIMEOUT else None
        self._cures: dict[tuple[str, ...], bool] = {}

    @property
    def site(self) -> Site:
        before, after = map(_operators, (self._failure.example.serialized, self.rewritten))
        return Site(self.frames, self.passes, tuple(sorted(after - before)))

    @cached_property
    def rewritten(self) -> bytes:
        """The model that the optimizer makes, if the optimizer is to blame and gets that far."""
        failure = self._failure
        if not self._is_optimizers or failure.verdict == Verdict.TIMEOUT:
            return b""
        return self._runner.call(failure.target, "rewrite", failure.example, failure.judgement.step) or b""

    @cached_property
    def frames(self) -> tuple[str, ...]:
        """The target's frames. Native ones take another run, in a process that is told to expect a failure."""
        failure, runner = self._failure, self._runner
        is_complete = failure.verdict.is_wrong_result or (failure.verdict == Verdict.ERROR and failure.frames)
        if is_complete or not runner.workers.target(failure.target).adapter:
            return tuple(failure.answer.frames)
        runner.restart(failure.target, self._history)
        name, example = failure.target, failure.example
        runs = (runner.run(name, example, timeout=self._timeout, explain=True) for _ in range(self._tries))
        seen = next((each for each in runs if each.answer.failure == failure.verdict and each.frames), failure)
        runner.restart(failure.target)
        return tuple(seen.answer.frames)

    @cached_property
    def passes(self) -> tuple[str, ...]:
        listed = self._runner.workers.call(self._failure.target, "passes").outputs if self._is_optimizers else []
        names = listed[0][0] if listed else []
        return tuple(_needed(names, self.is_cured_without)) if names and self.is_cured_without(names) else ()

    def is_cured_without(self, passes: Sequence[str]) -> bool:
        if (key := tuple(passes)) not in self._cures:
            self._cures[key] = all(self._is_gone_without(passes) for _ in range(self._tries))
        return self._cures[key]

    def _is_gone_without(self, passes: Sequence[str]) -> bool:
        failure = self._failure
        seen = self._runner.run(failure.target, failure.example, timeout=self._timeout, without=passes)
        if failure.verdict.is_fatal:
            return not seen.verdict.is_fatal
        # Unoptimized, the model may lack a kernel. That is no cure where the lack of one is the failure.
        return not seen.fails and seen.verdict != failure.answer.failure


def _operators(serialized: bytes) -> set[str]:
    return {node.op_type for node in nodes_of(onnx.load_from_string(serialized).graph)}


def _needed(names: Sequence[str], cures: Callable[[Sequence[str]], bool]) -> list[str]:
    """Returns each pass that cures the failure alone, or else the fewest that do together. All of them together do."""
    if len(names) == 1:
        return list(names)
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    if alone := [name for half in halves if cures(half) for name in _needed(half, cures)]:
        return alone
    first = _needed(halves[0], lambda some: cures([*some, *halves[1]]))
    return first + _needed(halves[1], lambda some: cures([*first, *some]))

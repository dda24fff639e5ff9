"""Finds out whether a failure comes again in a fresh process: alone, only after earlier runs, or never."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from ...engine.example import Example
from ...oracles.process import runs_in
from ..baseline.case import Stage
from ..baseline.signature import Signature
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..reducing.predicate import RERUNS
from .causes import Unsaved
from .describe import witnessed

_RUNS_FOR_A_RATE = 20
_LEAST_RATE = 0.25


class Confirmed(NamedTuple):
    failure: Observation
    is_flaky: bool
    rate: float


def again(runner: Runner, failure: Observation) -> Observation | None:
    """Runs a failure's example with the full timeout, and returns the new observation if it fails alike."""
    facets = runner.run(failure.target, failure.example).facets
    return next((each.beside(facets) for each in facets if each.stands_for(failure)), None)


def confirm(runner: Runner, failure: Observation) -> Confirmed | None:
    """Returns None unless the example fails alone often enough for a replay to show it."""
    runner.restart(failure.target)
    runs = [again(runner, failure) for _ in range(1 if failure.verdict == Verdict.TIMEOUT else RERUNS)]
    # A race may fail every time here and seldom elsewhere. It gives itself away by its results.
    details = {each.judgement.detail for each in runs if each and each.verdict == Verdict.VALUE}
    is_flaky = not all(runs) or len(details) > 1
    runs += [again(runner, failure) for _ in range(_RUNS_FOR_A_RATE - len(runs) if is_flaky and any(runs) else 0)]
    failed = list(filter(None, runs))
    return Confirmed(failed[-1], is_flaky, len(failed) / len(runs)) if len(failed) >= _LEAST_RATE * len(runs) else None


def after_earlier_inputs(runner: Runner, failure: Observation) -> Observation | None:
    """Returns the failure of the model on all the inputs that it had since it was loaded, if it had others."""
    example, serialized = failure.example, runner.workers.bytes_for(failure.target, failure.example)
    runs = (run for request in reversed(failure.answer.history) for run in runs_in([request]))
    earlier = list(takewhile(lambda run: run[0] == serialized and run[2], runs))
    if not earlier or example.undefined:
        return None
    steps = [feeds for _, steps, _ in reversed(earlier) for feeds in steps]
    seen = runner.run(failure.target, Example(example.model, (*steps, *example.steps)))
    return seen if seen.stands_for(failure) else None


def flake(runner: Runner, failure: Observation, others: Sequence[str], is_widespread: bool) -> Unsaved:
    """Returns a case that keeps as much of the process's history as brings the failure back, or else all of it."""
    history = failure.answer.history
    # Each try of a hang that comes back costs the whole timeout, so a hang gets no tries.
    for length in (4**power for power in range(8) if failure.verdict != Verdict.TIMEOUT and 4**power < len(history)):
        runner.restart(failure.target, history[-length:])
        if again(runner, failure):
            history = history[-length:]
            break
    runner.restart(failure.target)
    ops = frozenset(() if is_widespread else failure.example.model.ops)
    signature = Signature.of(failure, ops=ops, triggers=(frozenset(),), choices=frozenset())
    return witnessed(runner, failure, signature, others, history, stage=Stage.UNREDUCED, flaky=True, rate=0.0)

"""Decides whether an earlier release fails in the same way, so that a failure is no regression."""

from ...oracles import wire
from ..judging.blame import is_earlier_release
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..reducing.predicate import RERUNS


def shares(runner: Runner, failure: Observation, tries: int = RERUNS) -> bool:
    """Whether the earlier release fails alike twice. It takes a failure that is down to its culprit nodes."""
    alike = 0
    for _ in range(tries if is_earlier_release(runner.since, failure.target) else 0):
        before = runner.run(runner.since, failure.example).facets
        alike += all(any(old.symptom.covers(now.symptom) for old in before) for now in failure.facets)
        if alike == min(tries, 2):
            return True
    return False


def gives_the_same(runner: Runner, failure: Observation) -> bool:
    """Whether the earlier release gives a whole graph the very same answer twice, so that no change shows in it."""
    answer, runs = wire.pack(failure.answer.outputs), (runner.run(runner.since, failure.example) for _ in range(2))
    return is_earlier_release(runner.since, failure.target) and all(
        before.symptom == failure.symptom and wire.pack(before.answer.outputs) == answer for before in runs
    )

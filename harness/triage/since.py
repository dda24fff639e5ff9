"""Decides whether an earlier release fails in the same way, so that a failure is no regression."""

from dataclasses import replace

from ...oracles import wire
from ...oracles.targets import BUILT_IN, parse
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from ..reducing.predicate import RERUNS


def is_earlier_release(since: str, name: str) -> bool:
    """A user's own code may go by any name. One built-in runtime excuses no other."""
    products = {parse(each).plain_product for each in (since, name) if each}
    return bool(since and parse(name).adapter) and (len(products) == 1 or not products <= BUILT_IN.keys())


def _is_no_worse(now: Symptom, before: Symptom) -> bool:
    """A release may reword an error, or turn a crash into something milder."""
    if before.verdict.is_fatal or before.verdict == now.verdict == Verdict.ERROR:
        return True
    return replace(before, message="").covers(replace(now, message=""))


def shares(runner: Runner, since: str, failure: Observation, tries: int = RERUNS) -> bool:
    """Whether the earlier release has a failure that is down to its culprit nodes."""
    for _ in range(tries if is_earlier_release(since, failure.target) else 0):
        if (before := runner.run(since, failure.example)).fails:
            return all(any(_is_no_worse(now.symptom, old.symptom) for old in before.facets) for now in failure.facets)
    return False


def gives_the_same(runner: Runner, since: str, failure: Observation) -> bool:
    """Whether the earlier release gives a whole graph the very same answer, so that no change shows in it."""
    if not is_earlier_release(since, failure.target):
        return False
    before = runner.observe(since, failure.example)
    is_alike = before.fails and before.symptom == failure.symptom
    return is_alike and wire.pack(before.answer.outputs) == wire.pack(failure.answer.outputs)

"""Whether an earlier release fails in the same way, so that a failure is no regression."""

from dataclasses import replace

from ...oracles import wire
from ...oracles.targets import BUILT_IN, parse
from ..baseline.failure import Failure
from ..judging.judge import Judge
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from ..reducing.trial import RERUNS


def is_earlier_release(since: str, name: str) -> bool:
    """A user's own code may go by any name. One built-in runtime excuses no other."""
    products = {parse(since).plain_product, parse(name).plain_product}
    return bool(parse(name).adapter) and (len(products) == 1 or not products <= BUILT_IN.keys())


def _is_no_worse(now: Symptom, before: Symptom) -> bool:
    """A release may reword an error, or turn a crash into something milder."""
    if before.verdict.is_fatal or before.verdict == now.verdict == Verdict.ERROR:
        return True
    return replace(before, message="").covers(replace(now, message=""))


def shares(judge: Judge, since: str, failure: Failure, tries: int = RERUNS) -> bool:
    """For a failure that is down to its culprit nodes."""
    if not since or not is_earlier_release(since, failure.target):
        return False
    for _ in range(tries):
        before = Failure(since, failure.example, judge.verdict(since, failure.example, again=True))
        if before.judgement.verdict.is_finding:
            return all(any(_is_no_worse(now.symptom, old.symptom) for old in before.facets) for now in failure.facets)
    return False


def gives_the_same(judge: Judge, since: str, failure: Failure) -> bool:
    """For a whole graph: then nothing that has changed shows in it."""
    if not since or not is_earlier_release(since, failure.target):
        return False
    before = Failure(since, failure.example, judge.verdict(since, failure.example))
    outputs = (wire.pack(each.judgement.answer.outputs) for each in (before, failure))
    return before.judgement.verdict.is_finding and before.symptom == failure.symptom and len(set(outputs)) == 1

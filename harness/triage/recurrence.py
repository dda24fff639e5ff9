"""Whether a failure comes again in a fresh process: alone, only after what that process had run before, or never."""

from collections.abc import Sequence
from typing import NamedTuple

from ..baseline.failure import Failure
from ..baseline.signature import Signature
from ..judging.judge import Judge
from ..judging.verdicts import Verdict
from ..reducing.trial import RERUNS
from .causes import Finding
from .finding import witnessed

_RUNS_FOR_A_RATE = 20
_LEAST_RATE = 0.25


class Recurred(NamedTuple):
    failure: Failure
    is_flaky: bool
    rate: float


def _again(judge: Judge, failure: Failure) -> Failure | None:
    """With its full time."""
    judgement = judge.verdict(failure.target, failure.example, again=True)
    facets = Failure(failure.target, failure.example, judgement, failure.inherited).facets
    if judgement.verdict.is_finding and (alike := [f for f in facets if f.symptom.covers(failure.symptom)]):
        return alike[0].among(facets)
    return None


def confirmed(judge: Judge, failure: Failure) -> Recurred | None:
    """None unless it fails alone often enough for a replay to show it."""
    judge.restart(failure.target)
    runs = [_again(judge, failure) for _ in range(1 if failure.judgement.verdict == Verdict.TIMEOUT else RERUNS)]
    # A race may fail every time here and seldom elsewhere. It gives itself away by its results.
    is_flaky = not all(runs) or (
        failure.symptom.verdict == Verdict.VALUE and len({each.judgement.detail for each in runs if each}) > 1
    )
    runs += [_again(judge, failure) for _ in range(_RUNS_FOR_A_RATE - len(runs) if is_flaky and any(runs) else 0)]
    failed = list(filter(None, runs))
    return Recurred(failed[-1], is_flaky, len(failed) / len(runs)) if len(failed) >= _LEAST_RATE * len(runs) else None


def flake(judge: Judge, failure: Failure, others: Sequence[str], is_widespread: bool) -> Finding:
    """It keeps as much of what the process had run before as brings the failure back, or else all of it."""
    history = failure.judgement.answer.history
    # Each try of a hang that comes back costs the whole timeout, so that gets no tries.
    lengths = [
        4**power for power in range(8) if 4**power < len(history) and failure.judgement.verdict != Verdict.TIMEOUT
    ]
    for length in lengths:
        judge.restart(failure.target, history[-length:])
        if _again(judge, failure):
            history = history[-length:]
            break
    judge.restart(failure.target)
    ops = frozenset() if is_widespread else failure.profile.ops
    signature = Signature.of(failure.symptom, failure.profile, ops=ops, triggers=(frozenset(),), choices={})
    return witnessed(judge, failure, signature, others, history, flaky=True, recurs=False, rate=0.0, minimal=False)

"""Finds the site of a reduced failure: the target's own frames, and the passes of an optimizer that it needs."""

from collections.abc import Callable, Sequence

import onnx

from ...oracles.adapters.limits import nodes_of
from ..baseline.failure import Failure
from ..baseline.site import Site
from ..judging.answers import judge_answer
from ..judging.judge import Judge
from ..judging.verdicts import Verdict

_TRIES_OF_A_FLAKE = 6


def rewritten(judge: Judge, failure: Failure) -> bytes:
    """What the optimizer makes of the model, if it is to blame and gets that far."""
    is_own = judge.target(failure.target).baseline and not failure.inherited
    gets_there = is_own and failure.judgement.verdict != Verdict.TIMEOUT
    feeds = failure.example.steps[failure.judgement.step]
    return (judge.call(failure.target, "rewrite", failure.example.serialized, feeds) if gets_there else None) or b""


def site_of(judge: Judge, failure: Failure, after: bytes, is_flaky: bool) -> Site:
    """`after` is what `rewritten` gives."""
    tries = _TRIES_OF_A_FLAKE if is_flaky else 1
    passes, (before, made) = passes_of(judge, failure, tries), map(_operators, (failure.example.serialized, after))
    return Site(frames_of(judge, failure, tries), tuple(passes), tuple(sorted(made - before)))


def is_cured_without(judge: Judge, failure: Failure, passes: Sequence[str]) -> bool:
    answer = judge.ask(failure.target, failure.example, options={"without": passes})
    return not judge_answer(failure.example, answer, judge.target(failure.target)).verdict.is_finding


def passes_of(judge: Judge, failure: Failure, tries: int = 1) -> list[str]:
    target = judge.target(failure.target)
    names = (target.baseline and not failure.inherited and judge.call(failure.target, "passes")) or []

    def verdict(without: Sequence[str]) -> Verdict:
        timeout = judge.brief_timeout(failure.target) if failure.judgement.verdict == Verdict.TIMEOUT else None
        answer = judge.ask(failure.target, failure.example, timeout, options={"without": without})
        return judge_answer(failure.example, answer, target).verdict

    # Unoptimized, the model may lack a kernel. That is no cure where the lack of one is the failure.
    cured = verdict(names) if names else Verdict.ERROR
    is_curable = not cured.is_finding and cured != failure.judgement.answer.failure
    return (
        _needed(names, lambda some: all(verdict(some) in (cured, Verdict.PASS) for _ in range(tries)))
        if is_curable
        else []
    )


def _operators(serialized: bytes) -> set[str]:
    return {node.op_type for node in nodes_of(onnx.load_from_string(serialized).graph)}


def _needed(names: Sequence[str], cures: Callable[[Sequence[str]], bool]) -> list[str]:
    """Each that cures it alone; or else the fewest that do so together. All of `names` together are known to."""
    if len(names) == 1:
        return list(names)
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    if alone := [name for half in halves if cures(half) for name in _needed(half, cures)]:
        return alone
    first = _needed(halves[0], lambda some: cures([*some, *halves[1]]))
    return first + _needed(halves[1], lambda some: cures([*first, *some]))


def frames_of(judge: Judge, failure: Failure, tries: int, history: Sequence[bytes] = ()) -> tuple[str, ...]:
    """Native ones come only from a process that is told to expect a failure."""
    failed, name = failure.judgement, failure.target
    if failed.verdict.is_wrong_result or not judge.target(name).adapter:
        return ()
    if failed.verdict == Verdict.ERROR and failed.answer.frames:
        return tuple(failed.answer.frames)
    judge.restart(name, history)
    timeout = judge.brief_timeout(name) if failed.verdict == Verdict.TIMEOUT else None
    answers = (judge.ask(name, failure.example, timeout, explain=True) for _ in range(tries))
    frames = next(
        (each.frames for each in answers if each.failure == failed.verdict and each.frames), failed.answer.frames
    )
    judge.restart(name)
    return tuple(frames)

"""The verdict on a target's answer to an example."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property


class Verdict(StrEnum):
    PASS = "pass"
    UNSUPPORTED = "unsupported"
    INCONCLUSIVE = "inconclusive"
    VALUE = "value"
    SHAPE = "shape"
    DTYPE = "dtype"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"

    @cached_property
    def is_finding(self) -> bool:
        return self not in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE)

    @cached_property
    def is_wrong_result(self) -> bool:
        return self in (Verdict.VALUE, Verdict.SHAPE, Verdict.DTYPE)

    @cached_property
    def is_fatal(self) -> bool:
        return self in (Verdict.CRASH, Verdict.TIMEOUT)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str = ""
    output: str = ""
    step: int = 0
    index: tuple[int, ...] = ()
    """The worst element of a wrong value."""
    slight: bool = False
    """Whether each wrong element is off by under 1% of its own value: a matter of accuracy, not of meaning."""
    nan: bool = False
    """Whether a NaN comes out of a model whose values are all finite."""
    look: frozenset[str] = frozenset()
    """How the wrong values look, in the words of `look.py`."""
    shortcut: str = ""
    """What would account for the wrong values, if that is known."""
    others: tuple["Judgement", ...] = ()
    """The further outputs and steps that are wrong."""


PASSED = Judgement(Verdict.PASS)


def overall(judgements: Sequence[Judgement]) -> Judgement:
    """Returns the worst finding with the others, or else a pass, unless nothing at all was constrained."""
    if findings := [each for one in judgements if one.verdict.is_finding for each in (one, *one.others)]:
        worst, *others = sorted(findings, key=lambda each: (each.verdict == Verdict.VALUE, each.slight - each.nan))
        return replace(worst, others=tuple(replace(each, others=()) for each in others))
    return judgements[0] if judgements and PASSED not in judgements else PASSED

"""The outputs of a user's model as rows for people, and how much of the model was judged."""

from typing import NamedTuple

from ..judging.verdicts import Verdict
from ..text import one_line
from .events import OutputResult
from .report import Report

_WORDS = {
    "pass": "right by the engine",
    "value": "wrong by the engine",
    "shape": "wrong shape",
    "dtype": "wrong dtype",
    "inconclusive": "not judged",
}


class Row(NamedTuple):
    target: str
    output: str
    result: str
    error: str
    bound: str
    detail: str
    tone: str
    """ "good", "bad" or "warn"."""


def _row(result: OutputResult, has_steps: bool) -> Row:
    verdict, name = Verdict(result.verdict), f"{result.output}, step {result.step}" if has_steps else result.output
    words = _WORDS.get(verdict, verdict)
    if result.against == "expected" and verdict != Verdict.INCONCLUSIVE:
        words = "not as you expect" if verdict.is_finding else "as you expect"
    elif verdict == Verdict.PASS and result.judged < 1:
        words += f" in the {result.judged:.0%} judged"
    if result.has_limit and result.bound is not None:
        words += ", beyond your limit" if verdict.is_finding else ", within your limit"
    error, bound = ("" if number is None else f"{number:.2g}" for number in (result.error, result.bound))
    tone = "bad" if verdict.is_finding else "good" if verdict == Verdict.PASS else "warn"
    return Row(one_line(result.target), one_line(name, 80), words, error, bound, one_line(result.detail, 300), tone)


def rows(report: Report) -> list[Row]:
    """Returns the rows of the outputs, the wrong ones first and then those in doubt."""
    has_steps = any(each.step for each in report.outputs)
    listed = (_row(each, has_steps) for each in report.outputs)
    return sorted(listed, key=lambda row: ("bad", "warn", "good").index(row.tone))


def _counts(report: Report) -> tuple[int, int]:
    return sum(map(_is_judged, report.outputs)), len(report.outputs)


def _is_judged(result: OutputResult) -> bool:
    return result.verdict not in (Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED)


def missing_verdict(report: Report) -> str:
    """Says which output of a user's model is neither right nor wrong by a case. One default target is enough."""
    right = {(each.output, each.step) for each in report.outputs if each.verdict == Verdict.PASS}
    for each in report.outputs:
        is_settled = each.verdict == Verdict.PASS or each.case
        if not is_settled and (report.settings.get("targets") or (each.output, each.step) not in right):
            advice = "; try another target, or a workaround" if each.verdict != Verdict.INCONCLUSIVE else ""
            return f"no verdict on the output {each.output} on {each.target}: {each.detail or each.verdict}{advice}"
    return ""


def is_partial(report: Report) -> bool:
    return any(judged < total for judged, total in (report.nodes, _counts(report)))


def coverage(report: Report) -> str:
    """Says how much of a user's model was judged. It is empty for a fuzzing run."""
    outputs = " and {:,} of {:,} outputs".format(*_counts(report)) if report.outputs else ""
    return "{:,} of {:,} nodes".format(*report.nodes) + f"{outputs} judged" if report.nodes[1] else ""

"""What a run comes to: its exit status, and the same in words."""

from ..baseline.case import Outcome
from .outputs import missing_verdict
from .report import Report

OK, FAILURES, BAD_INPUT, OWN_FAULT = range(4)


def unexplained_failures(report: Report) -> int:
    counts = (report.outcomes(name) for name in report.targets)
    return sum(number for each in counts for outcome, number in each.items() if outcome != Outcome.KNOWN)


def shortfall(report: Report) -> str:
    """Says why a run without findings proves nothing. A default target may lack every operator that was drawn."""
    idle = [name for name, results in report.targets.items() if not results.judged]
    silent = [n for n in idle if not (report.targets[n].skipped or any(report.targets[n].verdicts.values()))]
    if silent or not report.targets:
        return f"{', '.join(silent) or 'the targets'} judged nothing: the run ended before any answer came"
    if missing := missing_verdict(report):
        return missing
    if idle and (report.settings.get("targets") or len(idle) == len(report.targets)):
        return f"{', '.join(idle)} judged nothing: every example was unsupported or inconclusive"
    return ""


def exit_status(report: Report) -> int:
    if report.state == "failed":
        return BAD_INPUT if report.error else OWN_FAULT
    if report.unexplained or report.unexpected or unexplained_failures(report):
        return FAILURES
    return OWN_FAULT if report.faults else BAD_INPUT if shortfall(report) else OK


def trouble(report: Report) -> str:
    """Says why a run without a finding is not green."""
    status = exit_status(report)
    if status in (OK, FAILURES):
        return ""
    return "opdiff itself failed" if status == OWN_FAULT else "The run failed" if report.error else shortfall(report)

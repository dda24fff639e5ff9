"""Keeps the output folder up to date, so that a run which is killed leaves a report to resume from."""

from contextlib import suppress
from pathlib import Path

from ...budget import UNLIMITED
from ...errors import BadInput
from ...files import write_atomically
from ..events import Event, Finished, Replaced, Started
from ..report import REPORT_FILE, Report
from ..stored import read_report
from ..worklist import Worklist
from .documents import junit, page, summary

_SAVE_INTERVAL = 5.0
_DOCUMENTS = {"summary.md": summary, "junit.xml": junit, "index.html": page}


def retract(out: Path, why: str) -> None:
    """Removes an earlier run's verdict, so that it cannot pass for a later one's. The run can still be resumed."""
    with suppress(BadInput, OSError):
        for name in _DOCUMENTS if (out / REPORT_FILE).exists() else ():
            (out / name).unlink(missing_ok=True)
        report = read_report(out)
        report.state, report.error = "failed", why
        write_atomically(out / REPORT_FILE, report.to_json())


class FileWriter:
    def __init__(self, report: Report, out: Path) -> None:
        self._report, self._out = report, out
        self._until_due, self._findings = UNLIMITED, 0
        self._listed = {entry.case for entry in report.findings}

    def __call__(self, event: Event) -> None:
        findings = sum(not entry.pending for entry in self._report.unexplained)
        # A saved report never names a case that is gone.
        is_news = findings != self._findings or (isinstance(event, Replaced) and str(event.folder) in self._listed)
        if is_news or isinstance(event, Started | Finished) or self._until_due.is_spent:
            write_atomically(self._out / REPORT_FILE, self._report.to_json())
            self._until_due, self._findings = UNLIMITED.within(_SAVE_INTERVAL), findings
            self._listed = {entry.case for entry in self._report.findings}
        if isinstance(event, Finished):
            worklist = Worklist(self._report)
            bugs = [item.to_json() for item in worklist.new + worklist.known]
            write_atomically(self._out / REPORT_FILE, self._report.to_json(bugs=bugs))
            for name, render in _DOCUMENTS.items():
                write_atomically(self._out / name, render(worklist).encode())

"""Keeps the output folder up to date, so that a run which is killed leaves a report to resume from."""

import time
from pathlib import Path

from ..events import Event, Failed, Finished, Progressed, Started, Superseded
from ..report import REPORT_FILE, Report
from ..store import write_atomically
from .documents import page, summary
from .junit import junit

_SAVE_INTERVAL = 5.0
_DOCUMENTS = {"summary.md": summary, "junit.xml": junit, "index.html": page}


class FileWriter:
    def __init__(self, report: Report, out: Path) -> None:
        self._report, self._out = report, out
        self._due = 0.0
        self._findings = len(report.findings)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started):
            # Should this run be killed, an earlier one's verdict must not stand in for its own.
            for name in _DOCUMENTS:
                (self._out / name).unlink(missing_ok=True)
        news = isinstance(event, Failed | Superseded) and len(self._report.findings) != self._findings
        if (
            news
            or isinstance(event, Started | Finished)
            or (isinstance(event, Progressed) and time.monotonic() > self._due)
        ):
            write_atomically(self._out / REPORT_FILE, self._report.to_json())
            self._due, self._findings = time.monotonic() + _SAVE_INTERVAL, len(self._report.findings)
        if isinstance(event, Finished):
            for name, render in _DOCUMENTS.items():
                write_atomically(self._out / name, render(self._report).encode())

"""Sets a run up from its settings, and turns its report into an exit status."""

import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ..oracles.targets import parse
from .campaign import Campaign
from .case import ACCEPTED, CASE_FILE, read_case
from .check.inputs import feeds_for
from .check.inspection import Inspection
from .check.loading import open_model
from .errors import BadInput
from .events import Noted, broadcast
from .judge import Judge
from .plan import Plan
from .report import REPORT_FILE, Entry, Report, read_report
from .settings import from_project
from .store import ensure_writable
from .text import value_text
from .writers.files import FileWriter
from .writers.terminal import TerminalWriter

DEFAULT_SECONDS = 60.0


@contextmanager
def _output_folder(chosen: str | None) -> Iterator[Path]:
    """The chosen folder, or a new one in ./reports that no other run can have."""
    ensure_writable(Path(chosen or "reports"))
    folder = Path(chosen or tempfile.mkdtemp(prefix=datetime.now().strftime("%Y%m%d-%H%M%S-"), dir="reports"))
    if not chosen:
        folder.chmod(folder.parent.stat().st_mode)
    try:
        yield folder
    finally:
        if not chosen and not any(folder.iterdir()):
            folder.rmdir()


def fuzz_run(flags: dict[str, Any], resume: bool, project: Path) -> int:
    """Flags win over a resumed run's settings, and those over the project's."""
    defaults: dict[str, Any] = {
        "seconds": DEFAULT_SECONDS,
        "seed": secrets.randbelow(10**6),
        "jobs": len(os.sched_getaffinity(0)),
    }
    settings = defaults | from_project(project)
    chosen = (settings | flags).get("out", "")
    if resume and not chosen:
        raise BadInput("--resume needs --out, the folder of the run to continue")
    # A run that was killed before its first report simply starts again.
    earlier = read_report(Path(chosen)) if resume and Path(chosen, REPORT_FILE).exists() else None
    if earlier and "seed" not in earlier.settings:
        raise BadInput(f"{chosen} holds no fuzzing run to continue")
    settings |= (earlier.settings if earlier else {}) | flags
    settings.pop("out", None)
    plan = Plan(**settings | {"cases": os.path.abspath(settings.get("cases", Plan.cases))})
    if earlier:
        _check_same_run(earlier.settings, asdict(plan))
        earlier.findings = list(_still_saved(earlier.findings))
    report = earlier or Report({})
    report.settings = asdict(plan)
    campaign = Campaign(plan, report)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: campaign.stop.set())
    with _output_folder(chosen) as out, TerminalWriter(report, out) as terminal:
        campaign.run(out, [FileWriter(report, out), terminal])
    return exit_status(report, named=bool(plan.targets))


def check_run(path: Path, sources: list[str], dims: dict[str, int], flags: dict[str, Any], project: Path) -> int:
    settings = from_project(project) | flags
    shared = ("targets", "timeout", "memory", "reduce_seconds", "cases")
    plan = Plan(**{name: settings[name] for name in shared if name in settings})
    for name in plan.target_names:
        parse(name)
    model = open_model(path)
    feeds, invented = feeds_for(model, sources, dims)
    report = Report({"model": str(path)} | {name: getattr(plan, name) for name in shared})
    with (
        _output_folder(settings.get("out")) as out,
        TerminalWriter(report, out) as terminal,
        Judge(plan.timeout, plan.memory) as judge,
    ):
        emit = broadcast(report.apply, FileWriter(report, out), terminal)
        for name in invented:
            emit(Noted(f"made up input {name}: {value_text(feeds[name])[:80]}"))
        Inspection(plan, judge, out, report.run, emit).run(model, feeds)
    return exit_status(report, named=bool(plan.targets))


def _check_same_run(earlier: dict[str, Any], now: dict[str, Any]) -> None:
    for name in ("targets", "ops", "exclude", "families", "seed", "max_nodes", "undefined", "cases"):
        if earlier[name] != now[name]:
            raise BadInput(f"the run to resume has {name} {earlier[name]!r}, not {now[name]!r}")


def _still_saved(findings: list[Entry]) -> Iterator[Entry]:
    """Since the run stopped, a case may have been accepted, deleted, or replaced by a smaller one."""
    for entry in findings:
        if Path(entry.case, CASE_FILE).exists():
            yield replace(entry, status="known" if read_case(Path(entry.case)).status == ACCEPTED else "new")


def exit_status(report: Report, *, named: bool) -> int:
    """`named` says whether the user chose the targets. A run that checked nothing must not look like a clean one."""
    if report.new:
        return 1
    if report.faults:
        return 3
    idle = [name for name, results in report.targets.items() if not results.judged]
    if report.state != "interrupted" and idle and (named or len(idle) == len(report.targets)):
        raise BadInput(f"{', '.join(idle)} judged nothing: every example was unsupported or inconclusive")
    return 0

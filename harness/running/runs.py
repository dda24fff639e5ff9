"""Sets a run up from its settings, and sees to it that it ends with a true report, whatever ends it."""

import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...oracles.targets import TargetError, parse
from ..baseline.case import CASE_FILE, Status, read_case
from ..baseline.standing import open_saved
from ..budget import OutOfTime
from ..errors import BadInput
from ..reporting.events import Counted, Finished
from ..reporting.report import REPORT_FILE, Report
from ..reporting.status import exit_status
from ..reporting.stored import read_report
from ..reporting.tally import Tally
from ..reporting.writers.files import FileWriter, retract
from ..reporting.writers.terminal import TerminalWriter
from ..triage.sharing import is_earlier_release
from .campaign import Campaign
from .check.inputs import Given, expected_outputs, given_inputs
from .check.inspection import Inspection
from .check.invention import Inventor
from .check.loading import open_model
from .cluster import Cluster
from .folders import output_folder
from .likeness import implied_limits
from .plan import Plan, from_project, settings
from .pools import LocalPool
from .selection import focuses, scope_of
from .session import Session

DEFAULT_SECONDS = 60.0
_KEPT_BY_A_RESUMED_RUN = (
    *("targets", "ops", "exclude", "only", "dtypes", "opset", "families", "since", "around", "like", "dims", "inputs"),
    *("seed", "max_nodes", "undefined", "cases", "save_in"),
)
_OF_A_CHECK = {"targets", "timeout", "memory", "reduce_seconds", "cases", "save_in"}


def fuzz_run(flags: dict[str, Any], resume: bool, project: Path) -> int:
    """Flags win over a resumed run's settings, and those over the project's."""
    defaults = {"seconds": DEFAULT_SECONDS, "seed": secrets.randbelow(10**6), "jobs": len(os.sched_getaffinity(0))}
    chosen: dict[str, Any] = defaults | from_project(project)
    out = (chosen | flags).get("out", "")
    if resume and not out:
        raise BadInput("--resume needs --out, the folder of the run to continue")
    # A run that was killed before its first report simply starts again.
    report = read_report(Path(out)) if resume and Path(out, REPORT_FILE).exists() else Report({})
    if report.settings and "seed" not in report.settings:
        raise BadInput(f"{out} holds no fuzzing run to continue")
    earlier = settings(report.settings, lambda key: f"the setting {key} in {Path(out, REPORT_FILE)}", by_name=True)
    like = flags.get("like") or (not earlier and chosen.get("like"))
    limits = implied_limits(Path(like)) if like else {}
    plan = _plan(limits | chosen | earlier | _implied_targets(flags, chosen | earlier) | flags)
    for name in (each for each in _KEPT_BY_A_RESUMED_RUN if each in earlier and earlier[each] != getattr(plan, each)):
        raise BadInput(f"the run to resume has {name} {earlier[name]!r}, not {getattr(plan, name)!r}")
    if not plan.like:
        focuses(plan, scope_of(plan))
    _catch_up(report)
    report.settings = plan.model_dump()
    return _run(plan, report, lambda session: Campaign(session, Cluster if plan.scheduler else LocalPool).run())


def check_run(path: Path, given: Given, flags: dict[str, Any], project: Path) -> int:
    plan = _plan(
        {name: value for name, value in (from_project(project) | flags).items() if name in {*_OF_A_CHECK, "out"}}
    )
    with tempfile.TemporaryDirectory(prefix="opdiff-") as scratch:
        opened = open_model(path, Path(scratch))
        inventor = Inventor(opened.model, *given_inputs(opened.model.graph, given.inputs, given.dims))
        expected = expected_outputs(opened.model.graph, given.inputs, given.outputs)
        if expected and inventor.names:
            raise BadInput(f"expected outputs need every input; give {', '.join(inventor.names[:5])} with --input")
        report = Report({"model": str(path)} | plan.model_dump(include=_OF_A_CHECK))
        return _run(plan, report, lambda session: Inspection(session, Path(scratch)).run(opened, inventor, expected))


def _plan(values: dict[str, Any]) -> Plan:
    folders = {"cases": values.get("cases", "cases")} | {
        name: values.get(name, "") for name in ("save_in", "around", "like")
    }
    plan = Plan(**values | {name: os.path.abspath(folder) for name, folder in folders.items() if folder})
    for name in plan.target_names:
        parse(name)
    if plan.like and (plan.around or plan.families or plan.undefined):
        raise BadInput("--like draws its own models, so it goes with none of --around, --family and --undefined")
    if (plan.dims or plan.inputs) and not plan.like:
        raise BadInput("--dim and --input are for the model of --like")
    if plan.since and not any(
        is_earlier_release(plan.since, name) and name != plan.since for name in plan.target_names
    ):
        raise BadInput(f"--since {plan.since} is no other release of any target; name today's with --target")
    return plan


def _implied_targets(flags: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Where none is named: those of the case to search around, or today's release of the one to compare with."""
    named = others.get("targets", [])
    if "around" in flags:
        saved = open_saved(Path(flags["around"]))
        return {"targets": [*filter(saved.case.is_about, named)] or saved.targets if saved.case else named}
    since = (others | flags).get("since")
    return {"targets": named or [parse(since).product]} if since else {}


def _catch_up(report: Report) -> None:
    """Since the run stopped, a case may have been accepted or deleted."""
    for entry in list(report.findings):
        folder = Path(entry.case)
        if not (folder / "model.onnx").exists():
            report.drop(entry.case)
        elif (folder / CASE_FILE).exists() and (case := read_case(folder)).status != Status.FIXED:
            entry.status, entry.pending = "known" if case.status == Status.ACCEPTED else "new", case.pending


def _run(plan: Plan, report: Report, work: Callable[[Session], None]) -> int:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with output_folder(plan.out) as out:
        retract(out, "a later run in this folder ended before it could report")
        with TerminalWriter(report, out) as terminal:
            session = Session(plan, report, [FileWriter(report, out), terminal], stop.is_set)
            session.emit(_ending(session, work))
    return exit_status(report)


def _ending(session: Session, work: Callable[[Session], None]) -> Finished:
    try:
        work(session)
    except OutOfTime:
        pass
    except (BadInput, TargetError, OSError) as error:
        # Until its targets have started, a run has nothing to report.
        if not session.versions:
            raise
        return Finished("failed", str(error))
    except Exception as error:
        tally = Tally()
        tally.fault("the run", error)
        session.emit(Counted(tally))
        return Finished("failed")
    return Finished("interrupted" if session.is_stopped() else "finished")

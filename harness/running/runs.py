"""Sets a run up from its settings, and sees to it that it ends with a true report, whatever ends it."""

import os
import secrets
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...oracles.targets import TargetError, parse
from ..baseline.case import CASE_FILE, Status, read_case, whereabouts
from ..baseline.replay import open_saved
from ..budget import OutOfTime
from ..errors import BadInput
from ..judging.blame import is_earlier_release
from ..reporting.events import Counted, Finished
from ..reporting.report import REPORT_FILE, Report
from ..reporting.status import exit_status
from ..reporting.stored import read_report
from ..reporting.tally import Tally
from ..reporting.writers.files import FileWriter, retract
from ..reporting.writers.terminal import TerminalWriter
from .config import Config, from_project, settings
from .dask_executor import DaskExecutor
from .executors import LocalExecutor
from .fuzz.loop import FuzzLoop
from .fuzz.model_seeds import implied_limits
from .output_folder import output_folder
from .selection import focuses, scope_of
from .session import Session

DEFAULT_SECONDS = 60.0
_KEPT_BY_A_RESUMED_RUN = (
    *("targets", "ops", "exclude", "only", "dtypes", "opset", "families", "since", "around", "like", "dims", "inputs"),
    *("seed", "max_nodes", "undefined", "cases", "save_in"),
)


def fuzz_run(flags: dict[str, Any], resume: bool, project: Path) -> int:
    """Runs `opdiff fuzz`. Flags win over a resumed run's settings, and those over the project's."""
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
    config = checked_config(limits | chosen | earlier | _implied_targets(flags, chosen | earlier) | flags)
    for name in (each for each in _KEPT_BY_A_RESUMED_RUN if each in earlier and earlier[each] != getattr(config, each)):
        raise BadInput(f"the run to resume has {name} {earlier[name]!r}, not {getattr(config, name)!r}")
    if not config.like:
        focuses(config, scope_of(config))
    _catch_up(report)
    report.settings = config.model_dump()

    def fuzz(session: Session) -> None:
        with DaskExecutor(config) if config.scheduler else LocalExecutor(config) as executor:
            FuzzLoop(session, executor).run()

    return run_session(config, report, fuzz)


def checked_config(values: dict[str, Any]) -> Config:
    folders = {name: values.get(name, getattr(Config(), name)) for name in ("cases", "save_in", "around", "like")}
    config = Config(**values | {name: os.path.abspath(folder) for name, folder in folders.items() if folder})
    for name in config.target_names:
        parse(name)
    if config.like and (config.around or config.families or config.undefined):
        raise BadInput("--like draws its own models, so it goes with none of --around, --family and --undefined")
    if (config.dims or config.inputs) and not config.like:
        raise BadInput("--dim and --input are for the model of --like")
    if config.since and not any(is_earlier_release(config.since, name) for name in config.target_names):
        raise BadInput(f"--since {config.since} is no other release of any target; name today's with --target")
    return config


def _implied_targets(flags: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Returns default targets: those of the case to search around, or today's release of the one in --since."""
    named = others.get("targets", [])
    if "around" in flags:
        saved = open_saved(Path(flags["around"]))
        return {"targets": [*filter(saved.case.is_about, named)] or saved.targets if saved.case else named}
    since = (others | flags).get("since")
    return {"targets": named or [parse(since).product]} if since else {}


def _catch_up(report: Report) -> None:
    """Updates a resumed report for the cases that were accepted or deleted since the run stopped."""
    for entry in list(report.findings):
        folder = Path(entry.case)
        if (moved := whereabouts(folder)) != folder:
            report.ledger.replace(entry.case, [str(moved)])
            entry.case, folder = str(moved), moved
        if not (folder / "model.onnx").exists():
            report.drop(entry.case)
        elif (folder / CASE_FILE).exists() and (case := read_case(folder)).status != Status.FIXED:
            entry.status, entry.pending = "known" if case.status == Status.ACCEPTED else "new", case.is_pending


def run_session(config: Config, report: Report, work: Callable[[Session], None]) -> int:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with output_folder(config.out) as out:
        retract(out, "a later run in this folder ended before it could report")
        with TerminalWriter(report, out) as terminal:
            session = Session(config, report, [FileWriter(report, out), terminal], stop.is_set)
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

"""opdiff accept."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import BadInput
from .options import Cases, case_settings


def accept(
    names: Annotated[list[Path], Argument(metavar="CASE_DIR|BUG...", help="A bug goes by its id in `opdiff list`.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why the failure is real, or a link to its report.")] = "",
    fixed: Annotated[bool, Option("--fixed", help="The bug is fixed: from now on the case must pass.")] = False,
    cases: Cases = None,
) -> None:
    """Mark cases or bugs as known, so that their causes no longer fail a run."""
    from ..baseline.case import CASE_FILE, read_case
    from ..baseline.replay import open_saved
    from ..files import write_atomically
    from ..text import one_line

    if not (reason.strip() or fixed):
        raise BadInput("--reason is missing or empty")
    # All are read first, so that one bad folder changes nothing.
    folders = [folder for name in names for folder in _folders(name, cases, fixed)]
    opened = [open_saved(folder).case or read_case(folder) for folder in folders]
    for folder, case in zip(folders, opened):
        accepted = case.accepted(reason or case.reason)
        write_atomically(folder / CASE_FILE, (accepted.fixed() if fixed else accepted).to_json())
        print(one_line(f"{'marked as fixed:' if fixed else 'accepted'} {folder}"))


def _folders(name: Path, cases: Path | None, are_fixed: bool) -> list[Path]:
    """Of a bug: its cases that are not accepted yet, or else all that are not fixed."""
    from ..baseline.case import Status
    from ..baseline.store import Store
    from ..reporting.bugs import group, id_of

    if name.exists() or not re.fullmatch(r"bug-[0-9a-f]{6}", str(name)):
        return [name]
    folder = Path(case_settings(cases).cases)
    bugs = [bug for bug in group(Store(folder).cases()) if str(name) in map(id_of, bug.cases)]
    if len(bugs) != 1:
        raise BadInput(
            f"{folder} has {'several bugs' if bugs else 'no bug'} {name}; see `opdiff list`, or name the cases"
        )
    reduced = [case for case in bugs[0].cases if not case.is_pending] or bugs[0].cases
    open_ones = [case for case in reduced if case.status != Status.FIXED] or reduced
    new = [case for case in open_ones if case.status == Status.NEW and not are_fixed]
    return [folder / case.name for case in new or open_ones]

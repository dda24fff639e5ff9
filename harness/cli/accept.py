"""opdiff accept."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def accept(
    folders: Annotated[list[Path], Argument(metavar="CASE_DIR...")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why the failure is real, or a link to its report.")] = "",
    fixed: Annotated[bool, Option("--fixed", help="The bug is fixed: from now on the case must pass.")] = False,
) -> None:
    """Mark cases as known, so that their causes no longer fail a run."""
    from ..baseline.case import CASE_FILE, read_case
    from ..baseline.standing import open_saved
    from ..errors import BadInput
    from ..files import write_atomically
    from ..text import one_line

    if not (reason.strip() or fixed):
        raise BadInput("--reason is missing or empty")
    # All are read first, so that one bad folder changes nothing.
    cases = [open_saved(folder).case or read_case(folder) for folder in folders]
    for folder, case in zip(folders, cases):
        accepted = case.accepted(reason or case.reason)
        write_atomically(folder / CASE_FILE, (accepted.fixed() if fixed else accepted).to_json())
        print(one_line(f"{'marked as fixed:' if fixed else 'accepted'} {folder}"))

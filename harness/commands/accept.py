"""opdiff accept."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def accept(
    folders: Annotated[list[Path], Argument(metavar="CASE_DIR...")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why the failure is real, or a link to its report.")],
) -> None:
    """Mark cases as known, so that their causes no longer fail a run."""
    from ..case import CASE_FILE, read_case
    from ..errors import BadInput
    from ..replay import open_saved
    from ..store import accepted, write_atomically
    from ..text import one_line

    if not reason.strip():
        raise BadInput("--reason is empty")
    # All are read first, so that one bad folder changes nothing.
    cases = [open_saved(folder).case or read_case(folder) for folder in folders]
    for folder, case in zip(folders, cases):
        write_atomically(folder / CASE_FILE, accepted(case, reason).to_json())
        print(one_line(f"accepted {folder}"))

"""opdiff accept."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Cases, Targets, Timeout


def accept(
    names: Annotated[list[Path], Argument(metavar="CASE_DIR|BUG...", help="A bug goes by its id in `opdiff list`.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why the failure is real, or a link to its report.")] = "",
    fixed: Annotated[bool, Option("--fixed", help="The bug is fixed: from now on the case must pass.")] = False,
    cases: Cases = None,
    target: Targets = None,
    timeout: Timeout = None,
) -> None:
    """Mark cases or bugs as known, so that they no longer fail a run, and test how much that excuses."""
    from ..running.accepting import accept_all
    from ..running.config import Config, from_flags, from_project
    from ..text import one_line

    config = Config(**from_project(Path.cwd()) | from_flags(cases=cases, targets=target, timeout=timeout))
    for line in accept_all(names, reason if reason.strip() else "", fixed, config):
        print(one_line(line), flush=True)

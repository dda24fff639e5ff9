"""opdiff accept."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Cases, Targets, Timeout, case_settings


def accept(
    names: Annotated[list[Path], Argument(metavar="CASE_DIR|BUG...", help="A bug goes by its id in `opdiff list`.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why the failure is real, or a link to its report.")] = "",
    fixed: Annotated[bool, Option("--fixed", help="The bug is fixed: from now on the case must pass.")] = False,
    class_: Annotated[str, Option("--class", metavar="CLASS", help="everyday, unusual, unclear or 'by design'.")] = "",
    owner: Annotated[str, Option(metavar="NAME", help="The project whose code is at fault, if not the target.")] = "",
    cases: Cases = None,
    target: Targets = None,
    timeout: Timeout = None,
) -> None:
    """Mark cases or bugs as known, so that they no longer fail a run, and test how much that excuses."""
    from ..baseline.case import Class
    from ..errors import BadInput
    from ..running.accepting import accept_all
    from ..text import one_line

    if class_ not in ("", *Class):
        raise BadInput(f"--class is one of: {', '.join(Class)}")
    labels = {name: value for name, value in (("class_", class_ and Class(class_)), ("owner", owner)) if value}
    config = case_settings(cases, may_be_missing=True, targets=target, timeout=timeout)
    for line in accept_all(names, reason if reason.strip() else "", fixed, config, **labels):
        print(one_line(line), flush=True)

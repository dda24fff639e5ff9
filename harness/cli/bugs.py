"""opdiff list."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Cases, case_settings


def list_bugs(
    cases: Cases = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of target, severity, site and cases.")] = False,
    with_fixed: Annotated[bool, Option("--all", help="Also those that are fixed.")] = False,
) -> None:
    """List the bugs among the saved cases, worst first."""
    from ..baseline.case import Status
    from ..baseline.store import Store
    from ..reporting.bugs import group
    from ..reporting.writers.listing import as_data, show

    folder = Path(case_settings(cases).cases)
    bugs = group(Store(folder).cases())
    shown = [bug for bug in bugs if with_fixed or bug.status != Status.FIXED]
    if as_json:
        print(json.dumps([as_data(bug, folder) for bug in shown], indent=2))
    else:
        show(shown, folder, len(bugs) - len(shown))

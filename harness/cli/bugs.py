"""opdiff list."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Cases, Targets, case_settings


def list_bugs(
    cases: Cases = None,
    targets: Targets = None,
    ops: Annotated[list[str] | None, Option("--op", metavar="NAME", help="Only bugs with this operator.")] = None,
    like: Annotated[Path | None, Option(metavar="MODEL.onnx", help="Only bugs that this model can meet.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of target, class, severity, site and cases.")] = False,
    with_fixed: Annotated[bool, Option("--all", help="Also those that are fixed.")] = False,
) -> None:
    """List the bugs among the saved cases, worst first. Without --cases, --like adds those that come with opdiff."""
    from ...oracles.targets import parse
    from ..baseline.case import Status
    from ..baseline.shipped import shipped_cases
    from ..baseline.store import Store
    from ..models.affected import AffectedNodes
    from ..reporting.bugs import group
    from ..reporting.writers.listing import as_data, show
    from ..running.selection import named_ops

    products, wanted = list(map(parse, targets or ())), named_ops(ops or [])
    model, has_shipped = like and AffectedNodes(like), bool(like and not cases)
    folder = Path(case_settings(cases, may_be_missing=has_shipped).cases)
    found = {case.name: case for case in (*(shipped_cases() if has_shipped else ()), *Store(folder).cases())}
    bugs = []
    for bug in group(found.values()):
        own = [case for case in bug.cases if not products or any(map(case.applies_to, products))]
        own = [case for case in own if not wanted or any(wanted & form.ops for form in case.signature.forms)]
        if own := [case for case in own if not model or model.names([case.signature])]:
            # A case that was asked for leads, so that its trigger and reason are shown.
            chosen = replace(bug, cases=(*own, *(case for case in bug.cases if case not in own)))
            bugs.append((chosen, model.names(case.signature for case in own) if model else []))
    shown = [(bug, nodes) for bug, nodes in bugs if with_fixed or bug.status != Status.FIXED]
    if as_json:
        print(json.dumps([as_data(bug, folder, nodes) for bug, nodes in shown], indent=2))
    else:
        show(shown, folder, len(bugs) - len(shown))

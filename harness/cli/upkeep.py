"""opdiff refresh and opdiff prune."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Cases, Memory, Targets, Timeout, case_settings


def refresh(cases: Cases = None, target: Targets = None, timeout: Timeout = None, memory: Memory = None) -> None:
    """Replay the saved cases: mark the fixed ones, and find the site and write repro.py anew for the others."""
    from ..baseline.store import Store
    from ..judging.judge import Judge
    from ..running import upkeep
    from ..text import one_line

    plan = case_settings(cases, targets=target, timeout=timeout, memory=memory)
    store = Store(Path(plan.cases))
    with Judge(plan.timeout, plan.memory) as judge:
        for reviewed in upkeep.review(judge, store, plan.targets):
            print(one_line(f"{reviewed.case.name}: {upkeep.refresh(judge, store, reviewed)}"), flush=True)


def prune(
    cases: Cases = None,
    target: Targets = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which would go.")] = False,
    timeout: Timeout = None,
    memory: Memory = None,
) -> None:
    """Replay the saved cases, and delete those whose bug is fixed."""
    from ..baseline.store import Store
    from ..judging.judge import Judge
    from ..running.upkeep import review
    from ..text import count, one_line

    plan = case_settings(cases, targets=target, timeout=timeout, memory=memory)
    store, dropped, kept = Store(Path(plan.cases)), 0, 0
    verb = "would delete" if dry_run else "deleted"
    with Judge(plan.timeout, plan.memory) as judge:
        for reviewed in review(judge, store, plan.targets):
            dropped, kept = dropped + reviewed.is_fixed, kept + (not reviewed.is_fixed)
            if reviewed.is_fixed and not dry_run:
                store.delete(reviewed.case.name)
            if reviewed.is_fixed or reviewed.error:
                print(one_line(f"{'kept' if reviewed.error else verb} {reviewed.saved.folder} {reviewed.error}"))
    print(f"{verb} {count(dropped, 'fixed case')}, kept {kept:,}")

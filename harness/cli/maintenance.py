"""opdiff refresh and opdiff prune."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Cases, Memory, Targets, Timeout, case_settings


def refresh(cases: Cases = None, target: Targets = None, timeout: Timeout = None, memory: Memory = None) -> None:
    """Replay the saved cases: mark the fixed ones, and renew the others' sites, classes, examples and scripts."""
    from ..baseline.store import Store
    from ..judging.runner import Runner
    from ..judging.workers import Workers
    from ..running import maintenance
    from ..text import one_line

    config = case_settings(cases, targets=target, timeout=timeout, memory=memory)
    store = Store(Path(config.cases))
    with Workers(config.timeout, config.memory) as workers:
        for reviewed in maintenance.review(Runner(workers), store, config.targets):
            outcome = maintenance.refresh(Runner(workers), store, reviewed)
            print(one_line(f"{reviewed.case.name}: {outcome}"), flush=True)


def prune(
    cases: Cases = None,
    target: Targets = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which would go.")] = False,
    timeout: Timeout = None,
    memory: Memory = None,
) -> None:
    """Replay the saved cases, and delete each entry of which every form is fixed."""
    from ..baseline.store import Store
    from ..judging.runner import Runner
    from ..judging.workers import Workers
    from ..running.maintenance import review
    from ..text import count, one_line

    config = case_settings(cases, targets=target, timeout=timeout, memory=memory)
    store, entries = Store(Path(config.cases)), defaultdict(list)
    with Workers(config.timeout, config.memory) as workers:
        for reviewed in review(Runner(workers), store, config.targets):
            entries[reviewed.case.entry or reviewed.case.name].append(reviewed)
            if reviewed.error:
                print(one_line(f"kept {reviewed.saved.folder} {reviewed.error}"))
    verb, fixed = "would delete" if dry_run else "deleted", [n for n in entries if all(r.is_fixed for r in entries[n])]
    for name in fixed:
        if not dry_run:
            store.delete(name)
        print(one_line(f"{verb} {store.folder / name}"))
    print(f"{verb} {count(len(fixed), 'fixed case')}, kept {len(entries) - len(fixed):,}")

"""Brings a folder of cases up to date with the targets as they are today."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...generators.scope import Scope
from ...oracles.targets import TargetError
from ..baseline.case import REWRITTEN_FILE, Case
from ..baseline.replay import Replayed, Saved, State, as_fixed, open_saved
from ..baseline.repro import SCRIPT_FILE
from ..baseline.store import Store
from ..judging.runner import Runner
from ..triage.classify import classified
from ..triage.describe import described
from ..triage.recheck import recheck
from .ordinary import with_ordinary

_DERIVED = (SCRIPT_FILE, REWRITTEN_FILE, "model.txt")


class Reviewed(NamedTuple):
    saved: Saved
    case: Case
    replays: list[Replayed]
    error: str
    """Why it could not be replayed."""

    @property
    def is_fixed(self) -> bool:
        return bool(self.replays) and all(each.state == State.FIXED for each in self.replays)


def review(runner: Runner, store: Store, targets: Sequence[str]) -> Iterator[Reviewed]:
    """Replays each reduced case on its own targets, or on those of `targets` that are releases of them."""
    broken: dict[str, str] = {}
    for case in (each for each in store.cases() if not each.is_pending):
        saved = open_saved(store.folder / case.path, case)
        names = [*filter(case.is_about, targets)] or case.failing
        try:
            error = next((broken[name] for name in names if name in broken), "")
            yield Reviewed(saved, case, [] if error else [recheck(runner, name, saved) for name in names], error)
        except TargetError as unusable:
            broken[names[0]] = str(unusable)
            yield Reviewed(saved, case, [], str(unusable))


def refresh(runner: Runner, store: Store, reviewed: Reviewed) -> str:
    """Says what became of the case."""
    saved, case, replays, error = reviewed
    if fixed := replays and as_fixed(replays):
        store.edit(fixed)
        return "fixed"
    if not (held := next((each for each in replays if each.state == State.HOLDS), None)):
        return error or replays[0].remark or "fixed"
    site, files = described(runner, held.seen, saved.history, case.flaky)
    case, more = with_ordinary(runner, held.seen, classified(runner, held.seen, replace(case, site=site)), Scope())
    store.renew(case, {name: data for name in _DERIVED if isinstance(data := files.get(name), bytes)} | more)
    return "still fails"

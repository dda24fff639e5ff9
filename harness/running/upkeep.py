"""Brings a folder of cases up to date with the targets as they are today."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...oracles.targets import TargetError
from ..baseline.case import REWRITTEN_FILE, Case
from ..baseline.failure import Failure
from ..baseline.script import SCRIPT_FILE
from ..baseline.standing import Replayed, Saved, Standing, as_fixed, open_saved, replay
from ..baseline.store import Store
from ..judging.judge import Judge
from ..triage.finding import described

_DERIVED = (SCRIPT_FILE, REWRITTEN_FILE, "model.txt")


class Reviewed(NamedTuple):
    saved: Saved
    case: Case
    replays: list[Replayed]
    error: str
    """Why it could not be replayed."""

    @property
    def is_fixed(self) -> bool:
        return bool(self.replays) and all(each.standing == Standing.FIXED for each in self.replays)


def review(judge: Judge, store: Store, targets: Sequence[str]) -> Iterator[Reviewed]:
    """Each reduced case, on its own targets, or on those of `targets` that are releases of them."""
    broken: dict[str, str] = {}
    for case in (each for each in store.cases() if not each.pending):
        saved = open_saved(store.folder / case.name, case)
        names = [*filter(case.is_about, targets)] or case.failing
        try:
            error = next((broken[name] for name in names if name in broken), "")
            yield Reviewed(saved, case, [] if error else [replay(judge, name, saved) for name in names], error)
        except TargetError as unusable:
            broken[names[0]] = str(unusable)
            yield Reviewed(saved, case, [], str(unusable))


def refresh(judge: Judge, store: Store, reviewed: Reviewed) -> str:
    """Says what became of the case."""
    saved, case, replays, error = reviewed
    if fixed := replays and as_fixed(replays):
        store.edit(fixed)
        return "fixed"
    if not (held := next((each for each in replays if each.standing == Standing.HOLDS), None)):
        return error or replays[0].remark or "fixed"
    failure = Failure(held.target, saved.example, held.judgement).examined(judge)
    site, files = described(judge, failure, saved.history, case.flaky)
    store.renew(
        replace(case, site=site), {name: data for name in _DERIVED if isinstance(data := files.get(name), bytes)}
    )
    return "still fails"

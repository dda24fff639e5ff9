"""Runs a saved case again, and says how it stands today."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from pathlib import Path

from ...engine.example import Example
from ...oracles.targets import BUILT_IN, DEFAULTS, product_of
from ..judging.judge import Judge
from ..judging.verdicts import Judgement, Verdict
from ..judging.workers import threads_for
from . import layout
from .case import CASE_FILE, Case, Status, read_case
from .failure import Failure
from .releases import release_order

_RUNS = 3
_FLAKY_RUNS = 16
_VECTOR_FEATURES = re.compile(r"(sse4|avx|fma|f16c|amx|asimd|sve|i8mm|bf16)\w*|sme\d?")


@dataclass(frozen=True)
class Saved:
    folder: Path
    example: Example
    case: Case | None
    history: tuple[bytes, ...] = ()

    @property
    def targets(self) -> list[str]:
        """Those to replay on when none is named."""
        if self.case:
            return list(dict.fromkeys([self.case.target, *self.case.agreeing]))
        return [name for name in DEFAULTS if BUILT_IN[name].codebase]


def open_saved(folder: Path, case: Case | None = None) -> Saved:
    """Any folder in the backend-test layout, with or without `case.json`."""
    case = case or (read_case(folder) if (folder / CASE_FILE).exists() else None)
    example = layout.load(folder, undefined=bool(case and case.undefined), as_stored=bool(case and case.measured))
    return Saved(folder, example, case, layout.history(folder))


class Standing(Enum):
    HOLDS = auto()
    """It fails as it did, or more mildly."""
    WORSE = auto()
    """It fails in a way that the case does not cover."""
    FIXED = auto()
    UNSHOWN = auto()
    """It does not fail here, but that is no proof of a fix."""


@dataclass(frozen=True)
class Replayed:
    case: Case
    """As it counts for this release: before its fix, a fixed case is what it was then."""
    target: str
    version: str
    judgement: Judgement
    standing: Standing
    why: str = ""
    """That it is unshown."""

    @property
    def remark(self) -> str:
        """What has changed since it was saved."""
        if self.case.status == Status.FIXED:
            return "this bug was fixed, and is back" if self.judgement.verdict.is_finding else ""
        return {
            Standing.WORSE: "worse than when it was saved: the case does not cover this failure",
            Standing.FIXED: "fixed",
            Standing.UNSHOWN: f"not known to be fixed: {self.why}",
        }.get(self.standing, "")


@cache
def cpuinfo(*keys: str) -> str:
    lines = info.read_text().splitlines() if (info := Path("/proc/cpuinfo")).exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(keys)), platform.machine())


@cache
def cpu_features() -> str:
    """Runtimes choose their kernels by these."""
    return (
        " ".join(sorted(filter(_VECTOR_FEATURES.fullmatch, cpuinfo("flags", "Features").split()))) or platform.machine()
    )


def replay(judge: Judge, name: str, saved: Saved, timeout: float | None = None) -> Replayed:
    """A case gets several chances to fail as it did, since a stray pointer does not always land in one place."""
    case, version = saved.case, judge.version(name)
    assert case
    if case.status == Status.FIXED and release_order(version) < release_order(case.fixed_in):
        case = replace(case, status=Status.ACCEPTED if case.reason else Status.NEW)
    judgements = []
    for _ in range(_FLAKY_RUNS if case.flaky and not saved.history else _RUNS):
        if saved.history:
            judge.restart(name, saved.history)
        judgements.append(judge.verdict(name, saved.example, timeout, again=True))
        if saved.history:
            judge.restart(name)
        if judgements[-1].verdict.is_finding and _is_covered(case, Failure(name, saved.example, judgements[-1])):
            return Replayed(case, name, version, judgements[-1], Standing.HOLDS)
        if judgements[-1].verdict == Verdict.TIMEOUT or (case.status == Status.FIXED and not case.flaky):
            break
    if worse := next((each for each in judgements if each.verdict.is_finding), None):
        return Replayed(case, name, version, worse, Standing.WORSE)
    why = _why_unshown(case, name, version, judgements[-1])
    return Replayed(case, name, version, judgements[-1], Standing.UNSHOWN if why else Standing.FIXED, why)


def rerun(judge: Judge, name: str, example: Example) -> Judgement:
    """Of a folder that is no case. With threads, a race gets several chances."""
    judgements = (
        judge.verdict(name, example, again=True) for _ in range(_FLAKY_RUNS if threads_for(example) > 1 else 1)
    )
    for judgement in judgements:
        if judgement.verdict.is_finding:
            break
    return judgement


def _is_covered(case: Case, failure: Failure) -> bool:
    shown = (*case.signature.forms, *case.beside)
    return all(any(each.covers(facet.symptom) for each in shown) for facet in failure.facets)


def _why_unshown(case: Case, name: str, version: str, judgement: Judgement) -> str:
    if judgement.verdict != Verdict.PASS:
        return f"it is {judgement.verdict} now"
    if case.status == Status.FIXED:
        return ""
    failed_in = next((said["version"] for each, said in case.answers.items() if each == name), case.version)
    if case.flaky or case.pending:
        return "it was never seen to fail every time"
    if release_order(version) < release_order(failed_in):
        return f"it failed in the later release {failed_in}"
    if case.cpu and case.cpu != cpu_features():
        return "it failed on a CPU with other vector instructions"
    if not case.cpu and version == failed_in and product_of(name) in BUILT_IN:
        return "it failed in this same release, on a CPU that it does not name"
    return ""


def as_fixed(replays: Sequence[Replayed]) -> Case | None:
    """Of one case's replays: the case as a regression test, if the newest release of all that failed it passes."""
    newest = []
    for product in map(product_of, replays[0].case.failing):
        own = [each for each in replays if product_of(each.target) == product]
        newest.append(max(own, key=lambda r: (release_order(r.version), r.standing != Standing.FIXED), default=None))
    first = newest[0]
    if first and first.case.status != Status.FIXED and all(r and r.standing == Standing.FIXED for r in newest):
        return first.case.fixed(first.version if len(newest) == 1 else "")
    return None

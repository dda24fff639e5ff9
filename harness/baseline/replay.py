"""Runs a saved case again, and says what has become of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from ...engine.example import Example
from ...oracles.emulation import is_same_cpu, on_cpu
from ...oracles.targets import BUILT_IN, DEFAULTS, parse, product_of
from ..judging.observation import LOST, Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import threads_for
from . import layout
from .case import CASE_FILE, CONTROLS_FILE, Case, Status, read_case, whereabouts
from .releases import release_order

_RUNS = 3
_FLAKY_RUNS = 16


@dataclass(frozen=True, eq=False)
class Saved:
    folder: Path
    example: Example
    case: Case | None
    history: tuple[bytes, ...] = ()
    controls: tuple[bytes, ...] = ()
    """Examples that passed when the case was accepted."""

    @property
    def targets(self) -> list[str]:
        """The targets to replay on when none is named."""
        if case := self.case:
            return list(dict.fromkeys([on_cpu(case.target, case.cpu, case.version), *case.agreeing]))
        return [name for name in DEFAULTS if BUILT_IN[name].codebase]


def open_saved(folder: Path, case: Case | None = None) -> Saved:
    """Opens any folder in the backend-test layout, with or without `case.json`."""
    folder = whereabouts(folder)
    case = case or (read_case(folder) if (folder / CASE_FILE).exists() else None)
    example = layout.load(folder, undefined=bool(case and case.undefined), as_stored=bool(case and case.measured))
    return Saved(folder, example, case, layout.runs(folder / layout.HISTORY_FILE), layout.runs(folder / CONTROLS_FILE))


class State(Enum):
    HOLDS = auto()
    """It fails as it did, or more mildly."""
    WORSE = auto()
    """It fails in a way that the case does not cover."""
    FIXED = auto()
    UNSETTLED = auto()
    """It does not fail as it did, but that proves neither a fix nor a change for the worse."""


@dataclass(frozen=True)
class Replayed:
    case: Case
    """The case as it counts for this release: before its fix, a fixed case is what it was then."""
    seen: Observation
    version: str
    state: State
    why: str = ""
    """Why it is unsettled, or what shows it to be worse."""
    is_shared: bool = False
    """Whether the release of `--since` fails it too."""

    @property
    def target(self) -> str:
        return self.seen.target

    @property
    def remark(self) -> str:
        """Says what has changed since the case was saved."""
        if self.case.status == Status.FIXED:
            return "this bug was fixed, and is back" if self.seen.fails else ""
        return {
            State.WORSE: self.why or "worse than when it was saved: the case does not cover this failure",
            State.FIXED: "fixed",
            State.UNSETTLED: f"not known to be fixed: {self.why}",
        }.get(self.state, "")


def is_covered(case: Case, failure: Observation) -> bool:
    """Whether a failure is the one that a case records."""

    def shows(facet: Observation) -> bool:
        has_form = any(form.shows_in(facet) for form in case.signature.forms)
        return has_form or any(each.covers(facet.symptom) for each in case.beside)

    return failure.fails and all(map(shows, failure.facets))


def replay(runner: Runner, name: str, saved: Saved, must_run: bool = False) -> Replayed:
    """Runs a case and returns its state. One that passes, or is flaky, is run several times."""
    case, version = saved.case, runner.workers.version(name)
    assert case
    # A version may be wrong, as in a checkout without tags. Only naming another interpreter vouches for it.
    if case.status == Status.FIXED and parse(name).python and release_order(version) < release_order(case.fixed_in):
        case = replace(case, status=Status.ACCEPTED if case.reason else Status.NEW)
    runs, must_run = [], must_run or case.status == Status.FIXED or case.signature.ending == LOST
    # A pending case keeps its history in case it needs it, which is rare, so it runs alone first.
    chances = [()] + [saved.history] * _RUNS if saved.history else [()] * (_FLAKY_RUNS if case.flaky else _RUNS)
    for history in chances:
        if history:
            runner.restart(name, history)
        runs.append(seen := runner.run(name, saved.example, must_run=must_run))
        if history:
            runner.restart(name)
        if is_covered(case, seen):
            return Replayed(case, seen, version, State.HOLDS)
        is_settled = not case.flaky and history == saved.history and (seen.fails or case.status == Status.FIXED)
        if is_settled or seen.verdict == Verdict.TIMEOUT:
            break
    seen = next((each for each in runs if each.fails), seen)
    why = _why_unsettled(case, version, seen)
    return Replayed(case, seen, version, State.UNSETTLED if why else State.WORSE if seen.fails else State.FIXED, why)


def rerun(runner: Runner, name: str, example: Example) -> Observation:
    """Runs a folder that is no case. With threads, a race gets several chances to show."""
    for _ in range(_FLAKY_RUNS if threads_for(example) > 1 else 1):
        if (seen := runner.run(name, example)).fails:
            break
    return seen


def is_on_another_cpu(case: Case, name: str, version: str) -> bool:
    """Whether the CPU is all that differs from where the case was saved."""
    is_same_release = case.status != Status.FIXED and version == case.version_of(name)
    return is_same_release and (not is_same_cpu(case.cpu, name) if case.cpu else product_of(name) in BUILT_IN)


def _why_unsettled(case: Case, version: str, seen: Observation) -> str:
    failed_in = case.version_of(seen.target)
    if seen.fails:
        is_foreign = is_on_another_cpu(case, seen.target, version) and seen.answer.ending != LOST
        return "it fails in another way on this CPU" if is_foreign else ""
    if seen.verdict != Verdict.PASS:
        return f"it is {seen.verdict} now"
    if case.status == Status.FIXED:
        return ""
    if case.flaky or case.is_pending:
        return "it was never seen to fail every time"
    if release_order(version) < release_order(failed_in):
        return f"it failed in the later release {failed_in}"
    if (case.cpu and not is_same_cpu(case.cpu, seen.target)) or is_on_another_cpu(case, seen.target, version):
        return "it failed on a CPU with other vector instructions"
    return ""


def as_fixed(replays: Sequence[Replayed]) -> Case | None:
    """Takes the replays of one case, and returns it as fixed if the newest release of all that failed it passes."""
    newest = []
    for product in map(product_of, replays[0].case.failing):
        own = [each for each in replays if product_of(each.target) == product]
        newest.append(max(own, key=lambda r: (release_order(r.version), r.state != State.FIXED), default=None))
    first = newest[0]
    if first and first.case.status != Status.FIXED and all(r and r.state == State.FIXED for r in newest):
        return first.case.fixed(first.version if len(newest) == 1 else "")
    return None

"""What a run tells its listeners. `Report` folds these up, and the writers read that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..baseline.case import Case
from ..triage.causes import Shared
from .tally import Tally


class CaseRef(NamedTuple):
    """A saved case on one target."""

    case: Case
    folder: Path
    target: str


class Failing(NamedTuple):
    """A failing verdict, and the saved cases that together account for it."""

    target: str
    verdict: str
    causes: Sequence[CaseRef | Shared]


class Started(NamedTuple):
    versions: dict[str, str]
    ops: list[str]
    """Those that the run means to reach."""


class Noted(NamedTuple):
    text: str


class Counted(NamedTuple):
    tally: Tally
    failures: Sequence[Failing] = ()


class Sighted(NamedTuple):
    """A case that is not accepted fails, or has just been saved."""

    ref: CaseRef


class Replaced(NamedTuple):
    """A case gives way: a pending one to its causes, or a larger one to a smaller."""

    folder: Path
    successors: Sequence[CaseRef | Shared]


class Passed(NamedTuple):
    """A saved case does not fail when it is replayed."""

    ref: CaseRef
    verdict: str
    why_not_fixed: str


@dataclass
class OutputResult:
    """One output of a user's whole model, on one target."""

    target: str
    output: str
    step: int
    verdict: str
    detail: str = ""
    error: float | None = None
    """Its largest distance from what is expected."""
    bound: float | None = None
    judged: float = 0.0
    """The share of its elements."""
    against: str = "engine"
    """Or "expected", for the outputs that the user gave."""
    has_limit: bool = False
    """Whether the bound is the user's own."""
    case: str = ""
    """The name of the case that stops the model on this target."""


@dataclass(frozen=True)
class Workaround:
    """What made a target get a user's whole model right."""

    target: str
    summary: str
    code: str


class Checked(NamedTuple):
    """How many nodes a user's model has, or how its outputs came out. A later result replaces an earlier one."""

    nodes: int = 0
    outputs: Sequence[OutputResult] = ()


class Finished(NamedTuple):
    state: str = "finished"
    error: str = ""


Event: TypeAlias = Started | Noted | Counted | Sighted | Replaced | Passed | Checked | Workaround | Finished
Listener: TypeAlias = Callable[[Event], None]

"""Runs saved cases again."""

from dataclasses import dataclass
from pathlib import Path

from ..engine.example import Example
from ..oracles.targets import DEFAULTS
from . import layout
from .case import CASE_FILE, Case, read_case
from .compare import Judgement
from .judge import Judge

_FLAKY_RUNS = 8


@dataclass(frozen=True)
class Saved:
    folder: Path
    example: Example
    case: Case | None

    @property
    def targets(self) -> list[str]:
        """Those to replay on when none is named."""
        if self.case:
            return list(dict.fromkeys([self.case.target, *self.case.agreeing]))
        return [name for name in DEFAULTS if name not in ("shapes", "numpy", "triton")]


def open_saved(folder: Path) -> Saved:
    """Any folder in the backend-test layout, with or without `case.json`."""
    case = read_case(folder) if (folder / CASE_FILE).exists() else None
    return Saved(folder, layout.load(folder, undefined=bool(case and case.undefined)), case)


def rerun(judge: Judge, name: str, example: Example, case: Case | None, timeout: float | None = None) -> Judgement:
    """A case that is known to be flaky gets several chances to fail."""
    for _ in range(_FLAKY_RUNS if case and case.flaky else 1):
        judgement = judge.verdict(name, example, timeout, again=True)
        if judgement.verdict.is_finding:
            break
    return judgement

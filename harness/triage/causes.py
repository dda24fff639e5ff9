"""What accounts for a failure: a saved case, a case that is still to be saved, or an earlier release."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from ...generators.seeded import Origin
from ..baseline.case import Case
from ..judging.observation import Observation


@dataclass(frozen=True)
class Match:
    case: Case
    target: str
    ops: tuple[str, ...] = field(default=(), compare=False)
    """The operators of the failure."""

    @staticmethod
    def of(case: Case, failure: Observation) -> "Match":
        return Match(case, failure.target, tuple(failure.example.model.ops))


@dataclass(frozen=True, eq=False)
class Unsaved:
    """A case with its files as bytes, because it may come from another machine."""

    case: Case
    files: dict[str, bytes | Path]
    failure: Observation
    origin: Origin | None = None


@dataclass(frozen=True)
class Shared:
    """The release of `--since` fails in the same way."""


Cause: TypeAlias = Match | Unsaved | Shared

"""What looking into a failure comes to: saved cases that explain it, and cases to save."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ...generators.seeded import Origin
from ..baseline.case import Case
from ..baseline.failure import Failure


@dataclass(frozen=True)
class Hit:
    case: Case
    target: str


@dataclass(frozen=True, eq=False)
class Finding:
    """A case that is not saved yet. It holds its files as bytes, because it may come from another machine."""

    case: Case
    files: dict[str, bytes | Path]
    failure: Failure
    origin: Origin | None = None
    isolated: bool = False
    """Of a pending case: whether it is down to its culprit nodes and one symptom."""


@dataclass(frozen=True)
class Shared:
    """The release of `--since` fails so too."""


Cause: TypeAlias = Hit | Finding | Shared

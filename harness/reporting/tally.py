"""What a batch of examples adds to a report's counts."""

import traceback
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial


@dataclass
class Tally:
    families: Counter[str] = field(default_factory=Counter)
    ops: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By target. Failing ones are not among them: those are counted only together with their causes."""
    support: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By target, operator, dtype and verdict."""
    skipped: Counter[str] = field(default_factory=Counter)
    unconfirmed: Counter[str] = field(default_factory=Counter)
    spent: defaultdict[str, float] = field(default_factory=partial(defaultdict, float))
    """Seconds by target, and under "" those of generation."""
    faults: list[str] = field(default_factory=list)
    """Tracebacks of opdiff's own."""

    def fault(self, subject: object, error: BaseException) -> None:
        self.faults.append(f"{subject}\n{''.join(traceback.format_exception(error))}")

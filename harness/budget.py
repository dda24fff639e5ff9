"""Every deadline in the harness is a Budget."""

import math
import time
from dataclasses import dataclass


class OutOfTime(BaseException):
    """The run ends now. Not an `Exception`, so that nothing takes it for a fault or an invalid edit."""


@dataclass(frozen=True)
class Budget:
    end: float = math.inf
    """On this machine's monotonic clock. Between machines, time travels as seconds."""

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    @property
    def is_spent(self) -> bool:
        return self.left < 0

    def within(self, seconds: float) -> "Budget":
        return Budget(min(self.end, time.monotonic() + seconds))


UNLIMITED = Budget()

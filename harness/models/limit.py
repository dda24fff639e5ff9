"""The user's own limit on the error of an output: `--rtol` and `--atol`."""

import math
from typing import NamedTuple

from ...engine.numerics.tensor import Value, tensors_in
from ...engine.trace.sensitivity import largest_magnitude
from ..errors import BadInput


class Limit(NamedTuple):
    rtol: float = 0.0
    atol: float = 0.0

    @staticmethod
    def of(rtol: float | None, atol: float | None) -> "Limit | None":
        for flag, number in (("--rtol", rtol), ("--atol", atol)):
            if number is not None and not 0 <= number < math.inf:
                raise BadInput(f"{flag} is {number}, but must be a finite number from 0 up")
        return None if rtol is None and atol is None else Limit(rtol or 0.0, atol or 0.0)

    def bound(self, reference: Value) -> float | None:
        """Returns None for what is no float: a label or an index that is near the right one is still wrong."""
        is_float = all(x.is_float for x in tensors_in(reference))
        return self.atol + self.rtol * largest_magnitude(reference) if is_float else None

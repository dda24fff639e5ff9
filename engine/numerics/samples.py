"""Random results. Each element must lie in its range, and counts of elements must be what chance allows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..ir.dtypes import FLOAT64, Array
from .answers import Answers, Index

FALSE_ALARMS = 1e-10
"""The chance, at most, that any count of a right result is refused."""


class Expectation(NamedTuple):
    """Of how many elements in a flat slice are at most a threshold. They are independent."""

    start: int
    stop: int
    threshold: float
    low: float
    high: float
    """The expected count lies between these two."""
    by_size: bool = False
    """Whether magnitudes are compared."""


class Tally(NamedTuple):
    start: int
    stop: int
    threshold: float
    least: int
    most: int
    by_size: bool


def _tally(expected: Expectation, logarithm: float) -> Tally:
    """By Hoeffding's or Bernstein's inequality, each side is passed with a chance of at most exp(-logarithm)."""
    count = expected.stop - expected.start
    variance = max(min(expected.high, count - expected.low), 0.0)
    bernstein = logarithm / 3 + math.sqrt(logarithm**2 / 9 + 2 * variance * logarithm)
    reach = min(math.sqrt(count * logarithm / 2), bernstein)
    least, most = max(math.floor(expected.low - reach), 0), min(math.ceil(expected.high + reach), count)
    return Tally(expected.start, expected.stop, float(expected.threshold), least, most, expected.by_size)


@dataclass(frozen=True, eq=False)
class Sampled(Answers):
    each: Answers
    """What one element may be."""
    tallies: tuple[Tally, ...]

    @staticmethod
    def of(each: Answers, expectations: Sequence[Expectation]) -> Sampled:
        logarithm = math.log(2 * max(len(expectations), 1) / FALSE_ALARMS)
        tallies = (_tally(expected, logarithm) for expected in expectations)
        return Sampled(each.judged, each, tuple(t for t in tallies if t.least or t.most < t.stop - t.start))

    def admits(self, got: Array) -> Array:
        return self.each.admits(got)

    def words(self, at: Index) -> str:
        return self.each.words(at)

    def miscounted(self, actual: Array) -> tuple[Tally, int] | None:
        """The count that is furthest out, unless an element is out of its range anyway."""
        if super().stray(actual):
            return None
        flat = actual.reshape(-1).astype(FLOAT64)
        parts = ((np.abs(flat[t.start : t.stop]) if t.by_size else flat[t.start : t.stop], t) for t in self.tallies)
        counts = [(tally, int((part <= tally.threshold).sum())) for part, tally in parts]
        excesses = [max(tally.least - count, count - tally.most) for tally, count in counts]
        return counts[int(np.argmax(excesses))] if max(excesses, default=0) > 0 else None

    def stray(self, actual: Array) -> tuple[Index, str, int] | None:
        if not (found := self.miscounted(actual)):
            return super().stray(actual)
        tally, count = found
        index = tuple(map(int, np.unravel_index(tally.start, actual.shape)))
        draws = (
            f"{count} of the {tally.stop - tally.start} draws from {list(index)} on are at most {tally.threshold:.4g}"
        )
        words = f"{draws}{' in size' if tally.by_size else ''}, where chance allows {tally.least} to {tally.most}"
        return index, words, max(tally.least - count, count - tally.most)

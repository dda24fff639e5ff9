"""Decides how many further sets of contents a model gets in a timed run: the dearer a model is, the more."""

import time
from collections.abc import Callable
from itertools import islice

from ...engine.example import Example
from ...generators.encores import has_few_settings
from ...oracles.targets import Target
from .drawing import Drawn

_SHARE = 0.5
"""Of the time that new models take."""
_FEWEST, _MOST = 5, 40
_SECONDS_TO_JUDGE = 0.00015
_SLOW_SECONDS = 0.002


def hears_encores(target: Target) -> bool:
    """Neither a shape nor a rewrite turns on the contents of inputs, and an interpreter pays for each run."""
    return not (target.infers or target.is_optimizer or target.batches)


class Encores:
    def __init__(self, on_fault: Callable[[object, Exception], None]) -> None:
        self._credit, self._on_fault = 0.0, on_fault

    def of(self, drawn: Drawn, seconds: float, target_seconds: float) -> dict[Example, int]:
        """`seconds` is what drawing it took. `target_seconds` is a target's time for a model, or 0 if unknown."""
        if not (isinstance(drawn.example, Example) and target_seconds):
            return {}
        self._credit += _SHARE * (seconds + target_seconds)
        if self._credit <= 0 or not (target_seconds > _SLOW_SECONDS or has_few_settings(drawn.example)):
            return {}
        row, start = dict[Example, int](), time.monotonic()
        for turn, each in enumerate(islice(drawn.further, _MOST)):
            if isinstance(each, Example):
                row[each] = turn
            elif each:
                self._on_fault(drawn.recipe, each)
            if turn + 1 >= _FEWEST and time.monotonic() - start + len(row) * _SECONDS_TO_JUDGE >= self._credit:
                break
        self._credit -= time.monotonic() - start + len(row) * _SECONDS_TO_JUDGE
        return row

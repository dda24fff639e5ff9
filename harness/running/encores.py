"""Decides how many further sets of contents a model gets in a timed run: the dearer a model is, the more."""

import time
from itertools import islice

from ...engine.example import Example
from ...generators.encores import has_few_settings
from .drawing import Drawn

_SHARE = 0.5
"""Of the time that new models take."""
_FEWEST, _MOST = 5, 24
_SECONDS_TO_JUDGE = 0.00015
_SLOW_SECONDS = 0.002


class Encores:
    def __init__(self) -> None:
        self._credit = 0.0

    def of(self, drawn: Drawn, seconds: float, target_seconds: float) -> list[Example | Exception]:
        """`seconds` is what drawing it took, and `target_seconds` what a model takes a target, or 0 if that is unknown."""
        if not (isinstance(drawn.example, Example) and target_seconds):
            return []
        self._credit += _SHARE * (seconds + target_seconds)
        if self._credit <= 0 or not (target_seconds > _SLOW_SECONDS or has_few_settings(drawn.example)):
            return []
        row, start = list[Example | Exception](), time.monotonic()
        for count, each in enumerate(islice(drawn.encores, _MOST), 1):
            row += filter(None, [each])
            if count >= _FEWEST and time.monotonic() - start + count * _SECONDS_TO_JUDGE >= self._credit:
                break
        self._credit -= time.monotonic() - start + len(row) * _SECONDS_TO_JUDGE
        return row

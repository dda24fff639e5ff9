"""The cases that wait for their next stage of triage."""

from collections import Counter
from collections.abc import Hashable, Iterator

from ..baseline.case import Stage
from ..judging.verdicts import Verdict
from ..reporting.bugs import Severity, severity_of
from ..triage.causes import Unsaved

_STAGES = {Stage.RAW: 0, Stage.ISOLATED: 1, Stage.REDUCED: 2}
"""Isolating is quick, and mostly shows that a failure is known. Generalizing changes no outcome."""
_ORDER = (Severity.CRASH, Severity.WRONG, Severity.ERROR, Severity.INEXACT)
_PRIOR_SECONDS = 2.0


def _bucket(record: Unsaved) -> Hashable:
    """Failures in one bucket are likely to have one cause."""
    failure = record.failure
    return failure.target, failure.symptom, failure.frames or record.case.signature.ops


class TriageQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, Unsaved] = {}
        self._taken: dict[str, Unsaved] = {}
        self._attempts: Counter[Hashable] = Counter()
        self._settled, self._has_reduced_a_hang = 0, False
        self.seconds = 0.0
        """The time that triage has taken so far."""

    def __iter__(self) -> Iterator[Unsaved]:
        return iter(list(self._waiting.values()))

    def add(self, record: Unsaved) -> None:
        if record.case.name not in self._taken:
            self._waiting[record.case.name] = record

    def remove(self, name: str, seconds: float = 0.0) -> None:
        """Takes a case off the queue. `seconds` is what its step of triage took."""
        record = self._taken.pop(name, None) or self._waiting.pop(name, None)
        self._settled += bool(record and record.case.stage == Stage.ISOLATED)
        self.seconds += seconds

    def take(self) -> Unsaved | None:
        """Returns one failure of each bucket before a second of any, the more severe and the smaller first."""

        def rank(record: Unsaved) -> tuple[int, ...]:
            case, failure = record.case, record.failure
            severity, attempts = _ORDER.index(severity_of(case)), self._attempts[_bucket(record)]
            # Until a hang has a case, the search draws more like it, and isolating any of them runs into it.
            is_urgent = case.verdict == Verdict.TIMEOUT and case.is_pending and not self._has_reduced_a_hang
            return (
                not is_urgent,
                _STAGES[case.stage],
                attempts,
                severity,
                failure.example.largest,
            )

        # The case that another job is making may explain the rest of its bucket.
        busy = {_bucket(each) for each in self._taken.values() if each.case.stage == Stage.ISOLATED}
        free = (each for each in self if each.case.stage == Stage.RAW or _bucket(each) not in busy)
        if record := min(free, key=rank, default=None):
            self._attempts[_bucket(record)] += record.case.stage == Stage.ISOLATED
            self._has_reduced_a_hang |= (record.case.stage, record.case.verdict) == (Stage.ISOLATED, Verdict.TIMEOUT)
            self._taken[record.case.name] = self._waiting.pop(record.case.name)
        return record

    @property
    def seconds_owed(self) -> float:
        """An estimate of the time that the pending cases will take."""
        pending = sum(each.case.is_pending for each in self)
        return pending * (self.seconds + _PRIOR_SECONDS) / (self._settled + 1)

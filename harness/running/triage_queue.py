"""The cases that wait for their next stage of triage."""

from collections import Counter
from collections.abc import Hashable, Iterator

from ...generators.scope import USUAL_NODES
from ..baseline.case import Stage
from ..reporting.bugs import Severity, severity_of
from ..triage.causes import Unsaved

_STAGES = {Stage.RAW: 0, Stage.ISOLATED: 1, Stage.REDUCED: 3}
"""Isolating is quick, and mostly shows that a failure is known. Generalizing changes no outcome."""
_SLOW = 2
_ORDER = (Severity.CRASH, Severity.WRONG, Severity.ERROR, Severity.INEXACT)
_PRIOR_SECONDS = 2.0


def _bucket(record: Unsaved) -> Hashable:
    """Failures in one bucket are likely to have one cause."""
    failure = record.failure
    return failure.target, failure.symptom, failure.frames or record.case.signature.ops


def _is_slow(record: Unsaved) -> bool:
    """Whether its next step may take as long as reducing a hundred other failures."""
    stage, failure = record.case.stage, record.failure
    is_large = len(failure.example.model.graph.nodes) > USUAL_NODES
    return (stage == Stage.RAW and is_large) or (stage == Stage.ISOLATED and failure.is_costly)


class TriageQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, Unsaved] = {}
        self._taken: dict[str, Unsaved] = {}
        self._attempts: Counter[Hashable] = Counter()
        self._settled = 0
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
            return _SLOW if _is_slow(record) else _STAGES[case.stage], attempts, severity, failure.example.largest

        # The case that another job is making may explain the rest of its bucket.
        busy = {_bucket(each) for each in self._taken.values() if each.case.stage == Stage.ISOLATED}
        free = (each for each in self if each.case.stage == Stage.RAW or _bucket(each) not in busy)
        if record := min(free, key=rank, default=None):
            self._attempts[_bucket(record)] += record.case.stage == Stage.ISOLATED
            self._taken[record.case.name] = self._waiting.pop(record.case.name)
        return record

    @property
    def seconds_owed(self) -> float:
        """An estimate of the time that the pending cases will take."""
        pending = sum(each.case.is_pending for each in self)
        return pending * (self.seconds + _PRIOR_SECONDS) / (self._settled + 1)

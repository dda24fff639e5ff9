"""The pending cases that wait for triage, and whether a run can afford to search for more."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain

from ...engine.ir.graph import domain_of
from ...generators.scope import Form
from ..judging.verdicts import Verdict
from ..triage.causes import Finding
from .echoes import Motif

_CROWDED = 3
_LONG_QUEUE, _USUAL_TURNS = 20, 6
_QUICK_SECONDS = 0.3
_ECHO_WEIGHT = 0.5
_MOST_OF_A_KIND = 8
_MOST_SECONDS_OWED = 120.0
"""For each job."""
_PRIOR_SECONDS, _PRIOR_RECORDS = 6.0, 3


def _kind(record: Finding) -> Hashable:
    return record.failure.target, record.case.signature.ops, record.case.verdict


def _handicap(record: Finding) -> float:
    """A silently wrong result matters most, and a plain example is both likelier in practice and quicker to reduce."""
    seen = record.case.signature
    is_mild, is_dear = seen.verdict == Verdict.ERROR or seen.slight, seen.verdict == Verdict.TIMEOUT
    is_rare = any(each.feature == "an empty input" for each in seen.triggers[0]) + any(map(domain_of, seen.ops))
    intricacy = min(len(seen.triggers[0]) / 40, 0.5)
    return 0.5 * (is_mild + is_rare) + 1.5 * (record.failure.inherited + is_dear) + intricacy


class Backlog:
    def __init__(self) -> None:
        self._waiting: dict[str, Finding] = {}
        self._taken: dict[str, Finding] = {}
        self._followed: Counter[Hashable] = Counter()
        self._motifs: Counter[Motif] = Counter()
        self._echoed: dict[str, list[Motif]] = {}
        """For each record, the motifs that it has."""
        self._settled: Counter[Verdict] = Counter()
        self._seconds: defaultdict[Verdict, float] = defaultdict(float)
        self._isolating_seconds = 0.0

    def __iter__(self) -> Iterator[Finding]:
        return iter(list(self._waiting.values()))

    def __len__(self) -> int:
        return len(self._waiting) + len(self._taken)

    def add(self, record: Finding) -> None:
        if (name := record.case.name) not in self._taken and name not in self._waiting:
            self._waiting[name] = record
            self._echoed[name] = [each for each in self._motifs if each.is_echoed_by(record.failure)]

    def learn_from(self, finding: Finding) -> None:
        """It has become a case."""
        if motif := Motif.of(finding.failure, finding.case.signature):
            for name, record in (self._waiting | self._taken).items() if motif not in self._motifs else ():
                self._echoed[name] += [motif] * motif.is_echoed_by(record.failure)
            self._motifs[motif] += 1

    def remove(self, record: Finding, seconds: float = 0.0) -> None:
        """`seconds` is what its step of triage took."""
        self._waiting.pop(record.case.name, None)
        self._taken.pop(record.case.name, None)
        self._echoed.pop(record.case.name, None)
        self._settled[record.case.verdict] += record.isolated and seconds > 0
        self._seconds[record.case.verdict] += seconds * record.isolated
        if seconds and not record.isolated:
            self._isolating_seconds += (seconds - self._isolating_seconds) / 4

    @property
    def reducing_seconds(self) -> float:
        return sum(self._seconds.values())

    def put_back(self) -> None:
        self._waiting, self._taken = self._taken | self._waiting, {}

    def take(self, *, may_reduce: bool = True) -> Finding | None:
        """Isolating mostly shows that a failure is known, so it never waits if it is quick. Nor does a crowded kind."""
        counts = Counter(_kind(each) for each in self if not self._echoes(each))
        busy = {_kind(each) for each in self._taken.values() if each.isolated}
        bargains = {verdict: self._bargain(verdict) for verdict in Verdict}

        def is_dear(record: Finding) -> bool:
            return record.isolated or self._isolating_seconds > _QUICK_SECONDS

        def is_urgent(record: Finding) -> bool:
            kind = _kind(record)
            return counts[kind] >= _CROWDED + self._followed[kind] and not record.failure.inherited

        def rank(record: Finding) -> tuple[bool, float]:
            staleness = self._followed[_kind(record)] + _ECHO_WEIGHT * math.log2(1 + self._echoes(record))
            cost = -bargains[record.case.verdict] if record.isolated else 1
            return is_dear(record), staleness + cost + _handicap(record) - is_urgent(record)

        # The case that another job is making may explain the rest of its kind.
        free = (each for each in self if not each.isolated or _kind(each) not in busy)
        record = min(
            (each for each in free if may_reduce or is_urgent(each) or not is_dear(each)), key=rank, default=None
        )
        if record is None:
            return None
        self._followed.update([_kind(record)] if record.isolated else [])
        self._taken[record.case.name] = self._waiting.pop(record.case.name)
        return record

    def _echoes(self, record: Finding) -> int:
        """How many cases of the run it resembles, but for their operators."""
        return sum(self._motifs[each] for each in self._echoed[record.case.name])

    def _bargain(self, verdict: Verdict) -> float:
        """How many times the usual cost is halved for it. An importer's error needs no compiler, for one."""
        usual = self._seconds_per_record
        return max(math.log2(usual * (self._settled[verdict] + 1) / (self._seconds[verdict] + usual)), 0.0)

    def turn_for(self, record: Finding) -> float:
        """The seconds after which a record that was just taken makes way. They double with each turn of its kind."""
        if not record.isolated or len(self._waiting) < _LONG_QUEUE:
            return math.inf
        return _USUAL_TURNS * self._seconds_per_record * 2.0 ** min(self._followed[_kind(record)] - 1, 30)

    @property
    def _seconds_per_record(self) -> float:
        return (self.reducing_seconds + _PRIOR_SECONDS) / (self._settled.total() + _PRIOR_RECORDS)

    def crowded(self) -> frozenset[Form]:
        """More failures of these would most likely have the causes of those that wait. One hang is enough."""
        weights, forms = defaultdict[str, float](float), set[Form]()
        hangs = (each for each in self._taken.values() if each.case.verdict == Verdict.TIMEOUT)
        for record in (each for each in chain(self, hangs) if len(each.case.signature.ops) == 1):
            [op] = record.case.signature.ops
            dtypes = {name for motif in self._echoed[record.case.name] for name in motif.dtypes_in(record.failure)}
            forms.update((op, 0, name) for name in dtypes)
            weights[op] += _CROWDED if record.case.verdict == Verdict.TIMEOUT else 0.5 if dtypes else 1
        return frozenset(forms.union((op, 0, "") for op, weight in weights.items() if weight >= _CROWDED))

    def allows_search(self, seconds_left: float, jobs: int) -> bool:
        """While reducing what waits would take under half of the time that is left. This also bounds the disk."""
        owed = len(self) * self._seconds_per_record
        most_alike = max(Counter(map(_kind, self)).values(), default=0)
        return most_alike < _MOST_OF_A_KIND and owed <= jobs * min(seconds_left / 2, _MOST_SECONDS_OWED)

"""The failures of a timed run that wait to be reduced.

A target may have more bugs than a run has time for. Were each reduced as it came, most operators would go unvisited.
So reducing gets a share of the time, and spends it on the failures that are least like those it has seen.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from ..engine.ir.graph import bare
from .case import Case
from .causes import Hit, Lead
from .compare import Verdict
from .finding import Finding
from .shard import Explored

_FIRST_SHARE, _LAST_SHARE = 0.4, 0.7
"""Of all time so far. It grows, so that the end of a run belongs to the leads that are left."""
_VISITS_PER_OPERATOR = 6
"""Until the operators have had so many examples each, the share is up to half less."""
_LEADS_PER_KIND = 8
_MOST_LEADS = 1500
_LEAST_ALLOWANCE = 0.75
_PRIOR_EXAMPLES = 30
_EXAMPLES_PER_OPERATOR = 3
"""For about so long, new kinds of failure keep coming at the rate of the first ones."""
_OPS_NAMED = 12


def _kind(lead: Lead) -> Hashable:
    return lead.target, lead.failure.profile.ops, lead.failure.symptom


def _likenesses(lead: Lead) -> dict[Hashable, float]:
    """What a lead may share with one that was followed, and how far each sets it back."""
    target, found, symptom = lead.target, lead.failure.profile, lead.failure.symptom
    dtypes = frozenset(value for _, value in found.choices if not value.isdigit())
    return {
        _kind(lead): 1.0,
        (target, found.ops): 0.25,
        (target, symptom, dtypes): 0.1 if symptom.slight else 0.0,
        (target, symptom): 0.25 if symptom.message else 0.0,
    }


def _handicap(lead: Lead) -> float:
    """A silently wrong result matters most, and a plain example is both likelier in practice and quicker to reduce."""
    symptom = lead.failure.symptom
    is_mild = symptom.verdict == Verdict.ERROR or symptom.slight
    is_aside = lead.inherited or not lead.isolated
    is_dear = symptom.verdict == Verdict.TIMEOUT
    return 0.5 * is_mild + 1.5 * (is_aside + is_dear) + min(len(lead.failure.profile.traits) / 40, 0.5)


class Backlog:
    def __init__(self, operators: int) -> None:
        """`operators` is how many the run draws from."""
        self._operators, self._examples = operators, 0
        self._kinds: set[Hashable] = set()
        self._waiting: defaultdict[Hashable, list[Lead]] = defaultdict(list)
        self._standing: dict[Lead, tuple[float, dict[Hashable, float]]] = {}
        self._followed: Counter[Hashable] = Counter()
        self._seconds = self._reducing = 0.0

    def __len__(self) -> int:
        return len(self._standing)

    def may_reduce(self, progress: float, part: float = 1.0) -> bool:
        """Whether reducing has had no more than `part` of its share. `progress` goes from 0 to 1 over the run."""
        share = _FIRST_SHARE + (_LAST_SHARE - _FIRST_SHARE) * progress
        breadth = min(self._examples / (_VISITS_PER_OPERATOR * self._operators), 1.0)
        return self._reducing <= self._seconds * part * share * (1 + breadth) / 2

    def allowance(self, seconds_left: float, progress: float) -> float:
        """One finding's part of the time, if each kind of failure that waits, or is yet to come, is to get a turn."""
        waiting = sum(not self._followed[kind] and leads[0].isolated for kind, leads in self._waiting.items())
        rate = (len(self._kinds) + 1) / (self._examples + _PRIOR_EXAMPLES)
        coming = rate * _EXAMPLES_PER_OPERATOR * self._operators * (1 - progress)
        return max(seconds_left * _LAST_SHARE / (1 + 2 * waiting + coming), _LEAST_ALLOWANCE)

    def _rank(self, lead: Lead) -> float:
        handicap, likenesses = self._standing[lead]
        return handicap + sum(weight * self._followed[each] for each, weight in likenesses.items())

    def take(self, progress: float) -> Lead | None:
        """The best lead, if reducing is due more time."""
        is_due = {inherited: self.may_reduce(progress, 0.5 if inherited else 1.0) for inherited in (False, True)}
        lead = min((each for each in self._standing if is_due[each.inherited]), key=self._rank, default=None)
        if lead:
            self._followed.update(self._standing[lead][1].keys() if lead.isolated else [_kind(lead)])
            self._remove(lead)
        return lead

    def _remove(self, lead: Lead) -> None:
        del self._standing[lead]
        self._waiting[_kind(lead)].remove(lead)
        if not self._waiting[_kind(lead)]:
            del self._waiting[_kind(lead)]

    def _add(self, lead: Lead) -> None:
        self._standing[lead] = _handicap(lead), _likenesses(lead)
        alike = self._waiting[_kind(lead)]
        alike.append(lead)
        self._kinds.add(_kind(lead))
        if len(alike) > _LEADS_PER_KIND:
            self._remove(max(alike, key=self._rank))
        elif len(self._standing) > _MOST_LEADS:
            self._remove(max(self._standing, key=self._rank))

    def update(self, explored: Explored, known: Mapping[str, Sequence[Case]]) -> Iterator[Hit]:
        """Takes in a shard's leads, and gives up those that its findings explain."""
        self._seconds += explored.seconds
        self._reducing += explored.reducing
        self._examples += explored.families.total()
        for cause in explored.causes:
            if isinstance(cause, Lead):
                self._add(cause)
        if any(isinstance(cause, Finding) for cause in explored.causes):
            for lead in [each for each in self._standing if each.isolated]:
                seen = lead.failure.symptom, lead.failure.profile
                if case := next((c for c in known.get(lead.target, ()) if c.signature.met_by(*seen)), None):
                    self._remove(lead)
                    yield Hit(case.name, lead.target)

    def summary(self) -> str:
        """Of what is left, for the report."""
        leads = sorted(self._standing, key=self._rank)
        ops = list(dict.fromkeys(bare(op) for lead in leads for op in sorted(lead.failure.profile.ops)))
        named = ", ".join(ops[:_OPS_NAMED]) + (f" and {len(ops) - _OPS_NAMED} more" if ops[_OPS_NAMED:] else "")
        advice = "A longer --time, or --op, gets to them."
        return f"There was no time to reduce {len(leads)} more failures, in {named}. {advice}" if leads else ""

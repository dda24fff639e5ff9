"""Improves the record of a failure, one step at a time: match it, isolate its culprits, reduce each to a case."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ...engine.example import Example
from ...generators.seeded import Origin
from ...oracles.targets import TargetError
from ..baseline.failure import Failure
from ..baseline.known import Known, form_for, trigger_in
from ..baseline.traits import Traits
from ..budget import UNLIMITED, OutOfTime
from ..judging import blame
from ..judging.judge import Judge
from ..reducing.edits.values import plainer_tensors
from ..reducing.search import SHRINKING, candidates
from ..reducing.smallest import Reduction, is_reducible
from ..reducing.trial import Trial
from .causes import Cause, Finding, Hit, Shared
from .finding import pending, witnessed
from .isolation import culprits, is_isolated
from .locating import is_cured_without, passes_of
from .reach import threshold
from .recurrence import confirmed, flake
from .sharing import gives_the_same, is_earlier_release, shares
from .signing import Signer

DEFAULT_REDUCE_SECONDS = 30.0
_HITS_ALWAYS_PROBED, _HITS_PROBED_IF_SLOW = 50, 3
_PROBE_INTERVAL = 8
_EDITS_PER_PROBE = 40
_RUNS_PER_PROBE = 3


@dataclass
class Triage:
    judge: Judge
    targets: Sequence[str]
    """Those of the run."""
    known: Known
    reduce_seconds: float = DEFAULT_REDUCE_SECONDS
    hits: Counter[str] = field(default_factory=Counter)
    """By case, over all of this job's tasks."""
    keeps_cause: bool = False
    """Whether a case has to show a user's own failure: with its operators, and from the same pass of an optimizer."""
    since: str = ""
    """An earlier release, whose failures do not count."""

    def at_first_sight(
        self, failure: Failure, origin: Origin | None, on_fault: Callable[[str, Exception], None]
    ) -> list[Cause]:
        """The cases that plainly explain a failure. Otherwise it is to be recorded, before more is tried on it."""
        try:
            if is_isolated(self.judge, failure) and failure.target != blame.ENGINE:
                return list(self._matched(failure, origin, isolated=len(failure.example.steps) == 1))
            if gives_the_same(self.judge, self.since, failure):
                return [Shared()]
        except (OutOfTime, TargetError):
            pass
        except Exception as error:
            on_fault(f"a failure of {failure.target}", error)
        return [pending(self.judge, failure, origin)]

    def improve(self, record: Finding) -> list[Cause]:
        """What is to stand in a pending case's place. Raises OutOfTime if that is nothing better yet."""
        failure, origin = record.failure, record.origin
        if record.isolated:
            return self._reduce(failure, origin)
        if failure.target == blame.ENGINE:
            # The first of the agreeing oracles stands for both. The blame is settled on the reduced model.
            for oracle in blame.dissenters(self.judge, failure.example)[:1]:
                failure = Failure(oracle, failure.example, self.judge.verdict(oracle, failure.example))
        found = culprits(self.judge, failure, UNLIMITED.within(self.reduce_seconds))
        return [cause for culprit in found for cause in self._matched(culprit, origin)]

    def _matched(self, culprit: Failure, origin: Origin | None, isolated: bool = True) -> Iterator[Cause]:
        for facet in map(self._handed_down, culprit.facets):
            if shares(self.judge, self.since, facet):
                yield Shared()
            elif case := self.known.case_for(facet):
                yield Hit(case, facet.target)
                self.hits[case.name] += 1
                count, form = self.hits[case.name], form_for(case, facet)
                always = _HITS_PROBED_IF_SLOW if self.judge.packs_for(facet.target) else _HITS_ALWAYS_PROBED
                if form and (count <= always or count % _PROBE_INTERVAL == 0):
                    trigger = next(each for each in form.triggers if each <= facet.profile.everything)
                    yield from self._behind(facet, trigger)
            else:
                yield pending(self.judge, facet, origin, isolated=isolated)

    def _handed_down(self, failure: Failure) -> Failure:
        """What an optimizer inherits from a runtime of the run, or a port from its original, is looked into there."""
        below = blame.inherited(self.judge, failure.target, failure.example, failure.judgement)
        target = self.judge.target(failure.target)
        if below and (target.is_port or target.baseline_name in self.targets):
            return Failure(target.baseline_name, failure.example, replace(below, others=()))
        return Failure(failure.target, failure.example, replace(failure.judgement, others=()), bool(below))

    def _behind(self, culprit: Failure, trigger: Traits) -> list[Finding]:
        """A failure that remains in the same nodes once a known trigger is edited out, and that no case explains."""
        # Plainer values come first: they leave the most of the model as it was.
        edits = (plainer_tensors, *SHRINKING) if trigger and is_reducible(culprit.example) else ()
        tried, budget = set[int](), UNLIMITED.within(1)
        edited = islice((each for edit in edits for each in candidates(culprit, edit, tried, budget)), _EDITS_PER_PROBE)
        clear = (each for each, found in edited if found.ops == culprit.profile.ops and not trigger <= found.everything)
        failures = filter(None, map(Trial(self.judge, culprit).fails, islice(clear, _RUNS_PER_PROBE)))
        facets = (self._handed_down(facet) for failure in failures for facet in failure.facets)
        unknown = (each for each in facets if not self.known.case_for(each))
        other = next((each for each in unknown if not shares(self.judge, self.since, each)), None)
        return [pending(self.judge, other)] if other else []

    def _reduce(self, culprit: Failure, origin: Origin | None) -> list[Cause]:
        if shares(self.judge, self.since, culprit):
            return [Shared()]
        if case := self.known.case_for(culprit):
            return [Hit(case, culprit.target)]
        trial = Trial(self.judge, culprit, is_picky=True, is_narrow=True)
        if not trial.recurs():
            return [self._did_not_recur(culprit, trial)]

        passes = passes_of(self.judge, culprit) if self.keeps_cause else []

        def test(example: Example) -> Failure | None:
            edited = trial.fails_alike(example)
            if edited and passes and not is_cured_without(self.judge, edited, passes):
                return None
            if edited and shares(self.judge, self.since, edited, tries=1):
                return None
            case = edited and self.known.case_for(edited)
            return None if edited and case and trigger_in(culprit, case, edited) is None else edited

        reduction = Reduction(culprit, test, UNLIMITED.within(self.reduce_seconds), self.known.case_for)
        try:
            reduced = reduction.run(origin, self.keeps_cause, is_timed=self.judge.is_timed)
            if case := self.known.case_for(reduced):
                return [
                    Hit(case, culprit.target),
                    *self._behind(culprit, trigger_in(culprit, case, reduced) or frozenset()),
                ]
            return [self._new(reduced, trial, reduction.is_complete)]
        except OutOfTime:
            # The next run goes on from here. A step onto a known case must not stand: its check is still to come.
            is_better = reduction.best is not culprit and not self.known.case_for(reduction.best)
            return [pending(self.judge, reduction.best if is_better else culprit, origin, isolated=True)]

    def _new(self, reduced: Failure, trial: Trial, is_complete: bool) -> Cause:
        for failure in dict.fromkeys([reduced, trial.original]):
            if recurred := confirmed(self.judge, failure):
                signer = Signer(self.judge, self.known, self.reduce_seconds)
                signature, minimal = signer.sign(recurred.failure, is_complete and failure is reduced)
                return witnessed(
                    self.judge,
                    recurred.failure,
                    signature,
                    self._releases(failure),
                    flaky=recurred.is_flaky,
                    rate=recurred.rate,
                    threshold=threshold(Trial(self.judge, failure)) if minimal else 0,
                    minimal=minimal,
                )
        return self._did_not_recur(trial.original, trial)

    def _did_not_recur(self, culprit: Failure, trial: Trial) -> Cause:
        if self.since:
            self.judge.restart(self.since, culprit.judgement.answer.history)
            if shares(self.judge, self.since, culprit):
                return Shared()
        case = self.known.case_for(culprit, recurs=False)
        # A stray pointer that crashes a target in a known way may, now and then, only spoil its result.
        if not case and not culprit.judgement.verdict.is_fatal and (other := trial.fails(culprit.example)):
            case = self.known.case_for(other.examined(self.judge)) if other.judgement.verdict.is_fatal else None
        if case:
            return Hit(case, culprit.target)
        return flake(self.judge, culprit, self._releases(culprit), self.known.is_widespread(culprit))

    def _releases(self, failure: Failure) -> list[str]:
        product = self.judge.target(failure.target).product
        earlier = [self.since] if self.since and is_earlier_release(self.since, failure.target) else []
        return [name for name in self.targets if self.judge.target(name).product == product] + earlier

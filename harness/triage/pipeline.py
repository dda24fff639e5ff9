"""Takes a recorded failure one stage further: isolates its culprits, reduces one to a case, or generalizes a case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ...engine.example import Example
from ...generators.scope import Scope
from ...generators.seeded import Origin
from ..baseline.case import Case, Stage, Status
from ..baseline.feature import Features
from ..baseline.features import features_of
from ..baseline.match import Known, broken_spelling, has_site, may_explain, met_trigger, trigger_behind
from ..baseline.signature import Signature
from ..budget import UNLIMITED, OutOfTime
from ..judging.blame import ENGINE, is_earlier_release, witnesses_for
from ..judging.observation import LOST, Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..reducing.passes.values import plainer_tensors
from ..reducing.predicate import Predicate
from ..reducing.reducer import Reduction, is_reducible
from ..reducing.search import SHRINKING, simpler_examples
from .causes import Cause, Match, Shared, Unsaved
from .confirm import after_earlier_inputs, again, confirm, flake
from .describe import pending, unreduced, witnessed
from .generalize import generalized, threshold
from .isolate import culprits
from .locate import Locator
from .since import gives_the_same, shares

DEFAULT_REDUCE_SECONDS = 30.0
_EDITS_PER_PROBE, _RUNS_PER_PROBE, _SECONDS_PER_PROBE = 40, 3, 3.0


def probe(runner: Runner, culprit: Observation, trigger: Features, scope: Scope) -> None:
    """Runs a known failure with its trigger edited out, so that the recorder sees a second bug behind it."""
    # Plainer values come first: they leave the most of the model as it was.
    passes = (plainer_tensors, *SHRINKING) if trigger and is_reducible(culprit.example) else ()
    # The engine may need seconds for each edit of a large example.
    tried, ops, budget = set[int](), features_of(culprit.example).ops, UNLIMITED.within(_SECONDS_PER_PROBE)
    edited = islice((x for one in passes for x in simpler_examples(culprit, one, tried, budget)), _EDITS_PER_PROBE)
    clear = (each for each in edited if features_of(each).ops == ops and not features_of(each).has(trigger))
    for example in islice(filter(scope.admits, clear), _RUNS_PER_PROBE):
        runner.run(culprit.target, example)


@dataclass(frozen=True)
class Triage:
    runner: Runner
    targets: Sequence[str]
    """The targets of the run."""
    known: Known
    probe: Callable[[Observation, Case, Features], None]
    """Gets each failure that a case explains, with the features that it has of the trigger."""
    scope: Scope = Scope()  # noqa: RUF009
    reduce_seconds: float = DEFAULT_REDUCE_SECONDS
    keeps_cause: bool = False
    """Whether a case has to show a user's own failure: with its operators, and from the same pass of an optimizer."""
    asks_oracles: bool = True

    def advance(self, record: Unsaved) -> list[Cause]:
        """Returns what is to stand in a case's place. Raises OutOfTime if there is nothing better yet."""
        if record.case.stage == Stage.RAW:
            return self._isolate(record.failure, record.origin)
        if record.case.stage == Stage.REDUCED:
            return [self._generalize(record)]
        culprit = self._handed_down(record.failure)
        locator = Locator(self.runner, culprit)
        return [self._match(culprit, locator) or self._reduce(culprit, locator, record.origin)]

    def _predicate(self, failure: Observation) -> Predicate:
        return Predicate(self.runner, failure, self.scope)

    def _isolate(self, failure: Observation, origin: Origin | None) -> list[Cause]:
        if gives_the_same(self.runner, failure):
            return [Shared()]
        locator = Locator(self.runner, failure)
        if all(matches := [self._case_for(facet, locator) for facet in failure.facets]):
            return list(filter(None, matches))
        # Nothing says which smaller models the target once ran.
        if failure.answer.ending == LOST and not again(self.runner, failure):
            return [unreduced(self.runner.workers, failure)]
        # The first of two oracles that agree against the engine stands for both. The reduced model settles the blame.
        for oracle in self.runner.blame.dissenters(failure.example)[:1] if failure.target == ENGINE else ():
            failure = self.runner.observe(oracle, failure.example)
        causes, is_reported = list[Cause](), None if self.keeps_cause else self._is_reported
        for culprit in culprits(self._predicate(failure), UNLIMITED.within(self.reduce_seconds), is_reported):
            # A hang was isolated with a brief timeout, which a target that is merely slow exceeds too. Telling them
            # apart takes the whole timeout, so that waits for the reduced model, unless a case may explain this one.
            if culprit.verdict == Verdict.TIMEOUT and culprit.example is not failure.example:
                is_like_a_case = any(may_explain(case, culprit) for case in self.known.of(culprit))
                culprit = (is_like_a_case and again(self.runner, culprit)) or failure
            for facet in map(self._handed_down, culprit.facets):
                match = self._match(facet, Locator(self.runner, facet))
                causes.append(match or pending(self.runner.workers, facet, Stage.ISOLATED, origin))
        return causes

    def _is_reported(self, failure: Observation) -> bool:
        """Whether a failure of the plainest nodes is sure to fail the run, in whatever form it is reduced to."""
        failure = self._handed_down(failure)
        accepted = [case for case in self.known.of(failure) if case.status == Status.ACCEPTED]
        may_be_known = any(may_explain(case, failure) or broken_spelling(case) for case in accepted)
        return not (may_be_known or shares(self.runner, failure)) and bool(again(self.runner, failure))

    def _handed_down(self, failure: Observation) -> Observation:
        """Returns the failure to triage: that of the runtime below, if an optimizer or a port only inherits it."""
        target = self.runner.workers.target(failure.target)
        is_judged_below = target.is_port or target.baseline_name in self.targets
        # Only a wrong result has facets, of which some may be inherited. For any other failure that is settled.
        if not (is_judged_below or failure.verdict.is_wrong_result):
            return failure
        below = self.runner.blame.inherited(failure)
        return (below if below and is_judged_below else replace(failure, inherited=bool(below))).beside([])

    def _match(self, culprit: Observation, locator: Locator) -> Cause | None:
        return Shared() if shares(self.runner, culprit) else self._case_for(culprit, locator)

    def _case_for(self, failure: Observation, locator: Locator) -> Match | None:
        case = self.known.case_for(failure, locator)
        if case and (met := met_trigger(case, failure)):
            self.probe(failure, case, met[1])
        return Match.of(case, failure) if case else None

    def _reduce(self, culprit: Observation, locator: Locator, origin: Origin | None) -> Cause:
        predicate = Predicate(self.runner, culprit, self.scope, keeps_races_frequent=True)
        if not predicate.recurs():
            if warm := after_earlier_inputs(self.runner, culprit):
                return self._reduce(warm, Locator(self.runner, warm), None)
            return self._as_flake(culprit)
        passes = locator.passes if self.keeps_cause else ()

        def met_by(edited: Observation) -> list[Case]:
            return [case for case in self.known.of(edited) if case.recurs and met_trigger(case, edited)]

        def cause_of(edited: Observation) -> Case | None:
            fitting = (case for case in met_by(edited) if trigger_behind(culprit, case, edited) is not None)
            return next((case for case in fitting if has_site(case, culprit, locator)), None)

        def test(example: Example) -> Observation | None:
            edited = predicate.fails_alike(example)
            if not edited or (passes and not Locator(self.runner, edited).is_cured_without(passes)):
                return None
            # An edit must not slide onto a bug that is accepted, or that the earlier release has.
            own = Locator(self.runner, edited)
            is_accepted = not cause_of(edited) and any(has_site(case, edited, own) for case in met_by(edited))
            return None if is_accepted or shares(self.runner, edited, 1) else edited

        reduction = Reduction(culprit, test, UNLIMITED.within(self.reduce_seconds), cause_of)
        try:
            reduced = reduction.run(origin, self.keeps_cause)
            if case := cause_of(reduced):
                self.probe(culprit, case, trigger_behind(culprit, case, reduced) or frozenset())
                return Match(case, culprit.target)
            return self._confirm(reduced, culprit, reduction.is_complete)
        except OutOfTime:
            # The next run goes on from here. A step onto a known case must not stand: its probe is still to come.
            best = culprit if cause_of(reduction.best) else reduction.best
            return pending(self.runner.workers, best, Stage.ISOLATED, origin)

    def _confirm(self, reduced: Observation, culprit: Observation, is_complete: bool) -> Cause:
        for failure in dict.fromkeys([reduced, culprit]):
            if confirmed := confirm(self.runner, failure):
                is_minimal = is_complete and failure is reduced
                return witnessed(
                    self.runner,
                    confirmed.failure,
                    Signature.of(confirmed.failure),
                    self._witnesses(failure),
                    stage=Stage.REDUCED if is_minimal else Stage.UNREDUCED,
                    flaky=confirmed.is_flaky,
                    rate=confirmed.rate,
                    threshold=threshold(self._predicate(failure)) if is_minimal else 0,
                )
        return self._as_flake(culprit)

    def _as_flake(self, culprit: Observation) -> Cause:
        if self.runner.since:
            self.runner.restart(self.runner.since, culprit.answer.history)
            if shares(self.runner, culprit):
                return Shared()
        if case := self.known.case_for_flake(culprit):
            return Match(case, culprit.target)
        return flake(self.runner, culprit, self._witnesses(culprit), self.known.is_widespread(culprit))

    def _generalize(self, record: Unsaved) -> Unsaved:
        budget = UNLIMITED.within(self.reduce_seconds)
        return replace(record, case=generalized(self._predicate(record.failure), record.case, budget))

    def _witnesses(self, failure: Observation) -> list[str]:
        target = self.runner.workers.target
        earlier = [self.runner.since] if is_earlier_release(self.runner.since, failure.target) else []
        releases = [name for name in self.targets if target(name).product == target(failure.target).product]
        return releases + earlier + (witnesses_for(target(failure.target)) if self.asks_oracles else [])

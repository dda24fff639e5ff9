"""Works through a batch: generates examples, runs them on the targets, and counts the verdicts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

from ....engine.example import Example
from ....generators.seeded import Origin, Recipe, input_sets
from ....generators.strategies import families
from ....oracles.targets import TargetError
from ...baseline.feature import FeatureSet
from ...baseline.features import node_features
from ...baseline.match import met_trigger
from ...budget import UNLIMITED, OutOfTime
from ...judging.blame import in_judging_order
from ...judging.verdicts import Verdict
from ...triage.causes import Match, Unsaved
from ...triage.isolate import has_stray_node
from ...triage.recorder import Recorder
from ..job import Job
from ..session import Failed
from .batch import Batch, Searched

_ANNOUNCED = 8
"""How many examples a target that works in batches hears of at once."""
_RAN = (Verdict.PASS, Verdict.INCONCLUSIVE)
_InputSets: TypeAlias = dict[Example, Origin | None]
"""One model with each of its sets of inputs."""


def search(batch: Batch, job: Job) -> Searched:
    """It returns after a failure that no case explains, so that triage can make a case before more such come."""
    searcher, budget, left = _Searcher(batch, job), UNLIMITED.within(batch.seconds), list(batch.recipes)
    drawn: list[_InputSets] = []
    with suppress(OutOfTime):
        while left:
            drawn = drawn or searcher.draw(left)
            has_news = searcher.visit(left[0], drawn.pop(0))
            del left[0]
            if has_news or budget.is_spent:
                break
    searcher.result.unfinished = left
    return searcher.result


class _Searcher:
    def __init__(self, batch: Batch, job: Job) -> None:
        self._batch, self._job, self._workers, self.result = batch, job, job.workers, Searched()
        self._tally = self.result.tally
        self._targets = [name for name in in_judging_order(batch.context.targets) if name not in batch.resting]
        self._workers.launch(self._targets)

    @contextmanager
    def _timed(self, recipe: Recipe, target: str = "") -> Iterator[None]:
        """A fault of opdiff is reported, and costs only this part of the example."""
        start = time.monotonic()
        try:
            yield
        except TargetError:
            raise
        except Exception as error:
            self._tally.fault(recipe, error)
        self._tally.spent[target] += (seconds := time.monotonic() - start)
        self.result.arms[recipe[:2]].seconds += seconds

    def draw(self, recipes: list[Recipe]) -> list[_InputSets]:
        """Draws the first recipe, or the first few if a target gains by knowing them beforehand."""
        batching = [name for name in self._targets if self._workers.target(name).batches]
        drawn = list(map(self._draw, recipes[: _ANNOUNCED if batching else 1]))
        for name in batching:
            with self._timed(recipes[0], name):
                self._workers.announce(name, [next(iter(each)) for each in drawn if each])
        return drawn

    def _draw(self, recipe: Recipe) -> _InputSets:
        batch, sets = self._batch, _InputSets()
        with self._timed(recipe):
            if batch.source and recipe.family not in families():
                return dict.fromkeys(filter(None, [batch.source.draw(recipe, batch.scope)]))
            is_graph = families()[recipe.family].least_nodes > 1
            for example, origin in input_sets(
                recipe, replace(batch.scope, avoided=batch.avoided) if is_graph else batch.scope
            ):
                sets[example] = origin
                if not any(self._workers.target(name).takes_input_sets for name in self._targets):
                    break
        return sets

    def visit(self, recipe: Recipe, sets: _InputSets) -> bool:
        """Runs one model on every target. Returns whether it showed a failure that no case explains."""
        self.result.arms[recipe[:2]].examples += 1
        if not sets:
            self.result.barren.append(recipe)
            return False
        recorder, first = self._job.recorder(self._batch.context, origins=sets), next(iter(sets))
        verdicts: dict[str, Verdict] = {}
        try:
            self._run(recipe, sets, recorder, verdicts)
        except OutOfTime:
            # Unless it has shown a failure already, the example is left for a resumed run.
            if not any(recorder.causes.values()):
                raise
        for name, found in ((name, found) for name, found in recorder.causes.items() if found):
            verdicts[name] = found[0][0].verdict
            self.result.failures.append(Failed(name, verdicts[name], [cause for _, cause in found]))
        self._tally.count(recipe.family, first, verdicts)
        self._tally.skipped.update(name for name in self._batch.context.targets if name not in verdicts)
        answers = [verdict for name, verdict in verdicts.items() if self._workers.target(name).adapter]
        if not any(recorder.causes.values()) and any(each in _RAN for each in answers or verdicts.values()):
            self.result.arms[recipe[:2]].news += self._is_new(recipe, first)
        return any(isinstance(cause, Unsaved) for found in recorder.causes.values() for _, cause in found)

    def _run(self, recipe: Recipe, sets: _InputSets, recorder: Recorder, verdicts: dict[str, Verdict]) -> None:
        runner, first = self._job.runner(recorder), next(iter(sets))
        targets = [name for name in self._targets if not self._workers.is_too_large(name, first)]
        for example in sets:
            for name in list(targets):
                with self._timed(recipe, name):
                    verdict = runner.run(name, example, reuse=True).verdict
                    verdicts.setdefault(name, verdict)
                    is_stuck = not (verdict in _RAN or verdict.is_wrong_result)
                    if is_stuck or not self._workers.target(name).takes_input_sets:
                        targets.remove(name)
        if self._batch.tries_since and not self.result.since_passes:
            self.result.since_passes = runner.observe(runner.since, first).verdict == Verdict.PASS
        for name, verdict in verdicts.items():
            with self._timed(recipe, name):
                if verdict in _RAN and not recorder.causes[name]:
                    self._tally.unconfirmed[name] += has_stray_node(runner, name, first)
                for failure, cause in recorder.causes[name][:1]:
                    if isinstance(cause, Match) and (met := met_trigger(cause.case, failure)):
                        self._job.probe(self._batch.context, recorder, failure, cause.case, met[1])

    def _is_new(self, recipe: Recipe, example: Example) -> bool:
        """Whether the node in focus has two features that have not met before in this family."""
        coverage, before = self._job.coverage, len(self._job.coverage)
        for node in [each for each in example.model.graph.nodes if each.op == recipe.focus][:1]:
            features = FeatureSet(frozenset(), frozenset(node_features(node, example))).coarse
            coverage.update(hash((recipe.family, pair)) for pair in combinations(sorted(map(hash, features)), 2))
        return len(coverage) > before

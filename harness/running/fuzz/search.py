"""Works through a batch: generates examples, runs them on the targets, and counts the verdicts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

from ....engine.example import Example
from ....generators.scope import Scope
from ....generators.seeded import Origin, Recipe, generate, input_sets
from ....generators.strategies import families
from ....oracles.targets import TargetError
from ...baseline.feature import Features, FeatureSet
from ...baseline.features import SYMBOLIC, model_properties, node_features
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
    """Runs a batch. It returns early at a failure that no case explains, so that triage can make a case first."""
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
        """Charges the time to a target and an arm. A fault of opdiff is reported, and costs only this step."""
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
            if near := self._job.corpus.draw(recipe, batch.scope):
                return {near: None}
            is_graph = families()[recipe.family].least_nodes > 1
            scope = replace(batch.scope, avoided=batch.avoided) if is_graph else batch.scope
            for example, origin in input_sets(self._newest(recipe, scope) if batch.candidates > 1 else recipe, scope):
                sets[example] = origin
                if not any(self._workers.target(name).takes_input_sets for name in self._targets):
                    break
        return sets

    def _newest(self, recipe: Recipe, scope: Scope) -> Recipe:
        """Returns the one of several like recipes whose operator has the most features that it has not met."""
        recipes = [recipe._replace(seed=recipe.seed + (turn << 32)) for turn in range(self._batch.candidates)]
        drawn = ((each, x) for each, x in zip(recipes, generate(recipes, scope)) if isinstance(x, Example))
        found = {each: _features(recipe, example) for each, example in drawn}
        # In a dtype that the target refuses, a feature would count as met though it never ran.
        usable = {each: features for each, features in found.items() if not self._has_avoided_dtype(features)}
        unmet = {each: set(map(hash, features)) - self._job.coverage for each, features in usable.items()}
        newest = max(unmet, key=lambda each: len(unmet[each]), default=recipe)
        self._job.coverage.update(unmet.get(newest, ()))
        # Once nothing is new, an avoided dtype must get its turn again.
        return newest if unmet.get(newest) else next(iter(found), recipe)

    def _has_avoided_dtype(self, features: Features) -> bool:
        return any(("", 0, each.value) in self._batch.avoided for each in features if each.name == "dtype")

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
            with self._timed(recipe):
                self.result.arms[recipe[:2]].news += self._reward(recipe, first, verdicts)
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

    def _reward(self, recipe: Recipe, example: Example, verdicts: dict[str, Verdict]) -> float:
        """Returns the reward of the best pass that fired, or on a runtime 1 if two features meet for the first time."""
        rewards, coverage, before = self._batch.rewards, self._job.coverage, len(self._job.coverage)
        if rewards is None:
            pairs = combinations(sorted(map(hash, _features(recipe, example))), 2)
            coverage.update(hash((recipe.family, pair)) for pair in pairs)
            return len(coverage) > before
        runner, best = self._job.runner(self._job.recorder(self._batch.context)), 0.0
        for name in (name for name, verdict in verdicts.items() if verdict in _RAN):
            for each, has_fired in (runner.call(name, "fired", example, 0) or {}).items():
                self._tally.passes[name, each] += has_fired
                best = max(best, has_fired * rewards.get(each, 1))
            if self._batch.changes and (path := self._workers.call(name, "path_near", self._batch.changes).outputs):
                self._job.corpus.add(example, recipe, path[0][0])
        return best


def _features(recipe: Recipe, example: Example) -> Features:
    """Returns the features of the node in focus. Importers have other code for symbolic dims, so those count too."""
    nodes = [each for each in example.model.graph.nodes if each.op == recipe.focus][:1]
    features = {each for node in nodes for each in node_features(node, example)}
    features.update([SYMBOLIC._replace(op=recipe.focus)] if SYMBOLIC.value in model_properties(example) else [])
    return FeatureSet(frozenset(), frozenset(features)).coarse

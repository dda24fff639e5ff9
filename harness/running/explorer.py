"""Works through a shard: generates, runs and judges examples."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from ...engine.example import Example
from ...engine.ir.graph import bare
from ...generators.seeded import Recipe, generate
from ...generators.strategies import families
from ...oracles.targets import TargetError
from ..baseline.failure import Failure
from ..budget import UNLIMITED, OutOfTime
from ..judging.blame import in_judging_order
from ..judging.verdicts import Verdict
from ..triage.causes import Finding, Origin
from ..triage.sharpening import is_worth_exposing, node_by_node
from .bench import Bench
from .screening import draws_worth, rivals
from .shard import Cell, Explored, Failed, Shard, cell_of

_ANNOUNCED = 8
"""How many examples a target that batches hears of at once."""
_KEEPING_PACE = 3
_REFUSALS_BEFORE_SKIPPING = 5
_RECHECK_INTERVAL = 16


def explore(bench: Bench, shard: Shard) -> Explored:
    """It returns as soon as an example has a failure that no case explains, so that this is saved at once."""
    explorer, budget = _Explorer(bench, shard), UNLIMITED.within(shard.seconds)
    with suppress(OutOfTime):
        for recipe, example in explorer.examples():
            explorer.visit(recipe, example)
            if explorer.has_news or budget.is_spent:
                break
    explorer.result.unfinished = shard.recipes[explorer.done :]
    return explorer.result


class _Explorer:
    def __init__(self, bench: Bench, shard: Shard) -> None:
        self.bench, self.judge, self.shard, self.result = bench, bench.judge, shard, Explored()
        self.tally, self.triage = self.result.tally, bench.triage(shard.targets, shard.known)
        self.done, self.has_news = 0, False
        self.judge.launch(shard.targets)
        self.adapts = bench.plan.examples is None
        self.targets = in_judging_order(shard.targets)
        self.outside = [name for name in self.targets if self.judge.target(name).adapter]
        quickest = min(map(self.judge.usual_seconds, self.outside), default=0.0)
        self.draws = draws_worth(quickest) if self.adapts else 1

    def examples(self) -> Iterator[tuple[Recipe, Example | Exception | None]]:
        recipes = self.shard.recipes
        size = _ANNOUNCED if any(self.judge.target(name).batches for name in self.targets) else 1
        for first in range(0, len(recipes), size):
            start = time.monotonic()
            drawn = list(map(self._draw, recipes[first : first + size]))
            self.tally.spent[""] += time.monotonic() - start
            self._announce([each for _, each in drawn if isinstance(each, Example)])
            yield from drawn

    def _draw(self, recipe: Recipe) -> tuple[Recipe, Example | Exception | None]:
        if self.shard.source and recipe.family not in families():
            try:
                return recipe, self.shard.source.draw(recipe, self.shard.scope)
            except Exception as error:
                return recipe, error
        recipes = rivals(recipe, self.draws)
        drawn = list(zip(recipes, generate(recipes, self.shard.scope)))

        def worth(example: Example | Exception | None) -> float:
            if not isinstance(example, Example):
                # A fault of opdiff must not be screened away.
                return math.inf if example else -1
            return sum(self.bench.screens[name].worth(example) for name in self.outside)

        return max(drawn, key=lambda pair: worth(pair[1])) if drawn[1:] else drawn[0]

    def _announce(self, examples: list[Example]) -> None:
        for name in self.targets:
            if self.judge.target(name).batches and not (self.adapts and self._is_over_share(name)):
                start = time.monotonic()
                self.judge.prepare(name, examples)
                self.tally.spent[name] += time.monotonic() - start

    def visit(self, recipe: Recipe, example: Example | Exception | None) -> None:
        if not isinstance(example, Example):
            self.done += 1
            self.result.arms[recipe.family, recipe.focus].examples += 1
            self.result.barren.append(recipe)
            if example:
                self.tally.fault(recipe, example)
            return
        cells = [cell_of(example, node) for node in example.model.graph.nodes]
        verdicts: dict[str, Verdict] = {}
        try:
            for name in self.targets:
                if not self.adapts or not (self._is_over_share(name) or self._was_refused(name, cells)):
                    self._try(name, recipe, example, verdicts)
        except OutOfTime:
            # Unless it has shown a failure already, the example is left for a resumed run.
            if not any(verdict.is_finding for verdict in verdicts.values()):
                raise
            self.has_news = True
        self._count(recipe, example, verdicts, cells)

    def _try(self, name: str, recipe: Recipe, example: Example, verdicts: dict[str, Verdict]) -> None:
        start, is_news = time.monotonic(), False
        try:
            if self.judge.is_too_large(name, example):
                return
            start = time.monotonic()
            failure = self._judge(name, example)
            if failure.judgement.verdict.is_finding:
                origin = Origin(recipe, self.shard.scope) if recipe.family in families() else None
                causes = self.triage.at_first_sight(failure, origin, self.tally.fault)
                self.result.failures.append(Failed(name, failure.judgement.verdict, causes))
                is_news = any(isinstance(cause, Finding) for cause in causes)
            verdicts[name] = failure.judgement.verdict
        except TargetError:
            # It will fail to start again in the next task, once the failure in hand is saved.
            if not self.has_news:
                raise
        except Exception as error:
            self.tally.fault(recipe, error)
        self.has_news |= is_news
        seconds = time.monotonic() - start
        self.tally.spent[name] += seconds
        self.result.arms[recipe.family, recipe.focus].seconds += seconds
        if self.draws > 1 and name in self.outside:
            self.bench.screens[name].learn(example, is_news or verdicts.get(name) == Verdict.PASS)

    def _judge(self, name: str, example: Example) -> Failure:
        """Or, if its verdict is no finding, the example and that verdict."""
        whole = Failure(name, example, self.judge.verdict(name, example))
        has_run = whole.judgement.verdict in (Verdict.PASS, Verdict.INCONCLUSIVE)
        strayed = False
        for failure in (
            node_by_node(self.judge, name, example) if has_run and is_worth_exposing(self.judge, name, example) else ()
        ):
            if failure:
                return failure
            strayed = True
        self.tally.unconfirmed[name] += strayed
        return whole

    def _is_over_share(self, name: str) -> bool:
        """A slow target sits examples out, so that it takes no more than an even share of the time."""
        spent = {each: self.shard.spent.get(each, 0.0) + self.tally.spent[each] for each in ("", *self.targets)}
        # One that keeps pace with generation is not slow, however little the others need.
        share = max(sum(spent.values()) / len(self.targets), _KEEPING_PACE * spent[""])
        return spent[name] > 1.0 + share

    def _was_refused(self, name: str, cells: list[Cell]) -> bool:
        for cell in cells:
            key = (name, *cell[:3])
            if self.bench.refusals[key] >= _REFUSALS_BEFORE_SKIPPING:
                self.bench.refusals[key] += 1
                return self.bench.refusals[key] % _RECHECK_INTERVAL != 0
        return False

    def _count(self, recipe: Recipe, example: Example, verdicts: dict[str, Verdict], cells: list[Cell]) -> None:
        tally, arm = self.tally, self.result.arms[recipe.family, recipe.focus]
        self.done += 1
        tally.families[recipe.family] += 1
        tally.ops.update(set(map(bare, example.model.ops)))
        tally.count_judged(example)
        tally.skipped.update(name for name in self.targets if name not in verdicts)
        arm.examples += 1
        arm.cells.update(cells)
        arm.failures += sum(verdict.is_finding for verdict in verdicts.values())
        arm.judged += not self.outside or any(
            verdicts.get(n, Verdict.UNSUPPORTED) != Verdict.UNSUPPORTED for n in self.outside
        )
        for name, verdict in verdicts.items():
            tally.verdicts[name, verdict] += not verdict.is_finding
            # Of a graph that does not pass, it is not known which node the verdict is about.
            for op, version, dtype, _ in cells if len(cells) == 1 or verdict == Verdict.PASS else ():
                tally.support[name, op, dtype, verdict.value] += 1
                key = (name, op, version, dtype)
                # Once it has run this, its refusals are about something finer than the dtype.
                self.bench.refusals[key] = self.bench.refusals[key] + 1 if verdict == Verdict.UNSUPPORTED else -(2**30)

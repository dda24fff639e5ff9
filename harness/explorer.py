"""Works through a shard: generates, runs and judges examples, or follows a lead."""

import math
import time
import traceback
from collections.abc import Iterator

from ..engine.example import Example
from ..engine.ir.graph import bare
from ..generators.seeded import Recipe, generate
from ..oracles.targets import TargetError
from .bench import bench_of
from .causes import Hit, Lead, Origin
from .compare import Verdict
from .finding import Finding
from .investigate import Investigator
from .reducer.search import Failure
from .screening import draws_worth, rivals
from .shard import Cell, Explored, Shard, cell_of

_BATCH = 32
_ANNOUNCED = 8
"""How many examples a target that batches hears of at once. A finding ends the shard, and wastes the rest."""
_KEEPING_PACE = 3
_GRACE_SECONDS = 2.0
_REFUSALS_BEFORE_SKIPPING = 5
_RECHECK_INTERVAL = 16


def explore(shard: Shard) -> Explored:
    """It returns early with a new finding, so that the finding is saved at once."""
    start = time.monotonic()
    explorer = _Explorer(shard, start)
    result, done = explorer.result, 0
    if shard.lead:
        explorer.follow(shard.lead)
    for recipe, example in explorer.examples():
        explorer.visit(recipe, example)
        done += 1
        if time.monotonic() - start > shard.seconds or any(isinstance(cause, Finding) for cause in result.causes):
            break
    result.unfinished = shard.recipes[done:]
    result.seconds = time.monotonic() - start
    result.reducing = result.seconds if shard.lead else explorer.investigator.reducing
    return result


class _Explorer:
    def __init__(self, shard: Shard, start: float) -> None:
        self.shard, self.result = shard, Explored()
        self.bench = bench_of(shard.run, shard.plan)
        self.judge = self.bench.judge
        self.judge.launch(shard.targets)
        deadline = start + shard.seconds_left + _GRACE_SECONDS
        known = {name: list(cases) for name, cases in shard.known.items()}
        self.investigator = Investigator(
            self.judge, shard.targets, known, shard.plan.reduce_seconds, deadline, self.bench.hits, shard.allowance
        )
        self.adapts = shard.plan.examples is None
        # The engine's verdict reuses the oracles' answers, so it comes last.
        self.targets = sorted(shard.targets, key=lambda name: name == "numpy")
        self.outside = [name for name in self.targets if self.judge.target(name).adapter]
        quickest = min(map(self.judge.usual_seconds, self.outside), default=0.0)
        self.draws = draws_worth(quickest) if self.adapts else 1

    def examples(self) -> Iterator[tuple[Recipe, Example | Exception | None]]:
        recipes = self.shard.recipes
        usual = _BATCH if self.draws == 1 else 1
        size = _ANNOUNCED if any(self.judge.target(name).batches for name in self.targets) else usual
        for first in range(0, len(recipes), size):
            start = time.monotonic()
            drawn = list(map(self._draw, recipes[first : first + size]))
            self.result.spent[""] += time.monotonic() - start
            self._announce([each for _, each in drawn if isinstance(each, Example)])
            yield from drawn

    def _draw(self, recipe: Recipe) -> tuple[Recipe, Example | Exception | None]:
        recipes = rivals(recipe, self.draws)
        drawn = list(zip(recipes, generate(recipes, self.shard.scope)))

        def worth(example: Example | Exception | None) -> float:
            if not isinstance(example, Example):
                # A fault of opdiff must not be screened away.
                return math.inf if example else -1
            return sum(self.bench.screens[name].worth(example) for name in self.outside)

        return max(drawn, key=lambda pair: worth(pair[1])) if drawn[1:] else drawn[0]

    def follow(self, lead: Lead) -> None:
        try:
            self.result.causes += self.investigator.follow(lead)
        except TargetError:
            raise
        except Exception as error:
            self._fault(lead.origin and lead.origin.recipe, error)

    def _announce(self, examples: list[Example]) -> None:
        for name in self.targets:
            if self.judge.target(name).batches and not (self.adapts and self._is_over_share(name)):
                start = time.monotonic()
                self.judge.prepare(name, examples)
                self.result.spent[name] += time.monotonic() - start

    def visit(self, recipe: Recipe, example: Example | Exception | None) -> None:
        result, arm = self.result, self.result.arms[recipe.family, recipe.focus]
        arm.examples += 1
        if not isinstance(example, Example):
            result.barren.append(recipe)
            if example:
                self._fault(recipe, example)
            return
        result.families[recipe.family] += 1
        result.ops.update(set(map(bare, example.model.ops)))
        cells = [cell_of(example, node) for node in example.model.graph.nodes]
        arm.cells.update(cells)
        verdicts = {}
        for name in self.targets:
            if self.adapts and (self._is_over_share(name) or self._was_refused(name, cells)):
                result.skipped[name] += 1
                continue
            if self.judge.target(name).adapter:
                self.judge.worker(name)
            start, earlier = time.monotonic(), len(result.causes)
            try:
                verdicts[name] = self._judge(name, recipe, example)
            except TargetError:
                raise
            except Exception as error:
                self._fault(recipe, error)
            findings = sum(isinstance(cause, Finding) for cause in result.causes[earlier:])
            # Time spent reducing news is well spent: it must not cost the target or the arm their turns.
            seconds = 0.0 if findings else time.monotonic() - start
            result.spent[name] += seconds
            arm.seconds += seconds
            arm.findings += findings
            arm.hits += sum(isinstance(cause, Hit | Lead) for cause in result.causes[earlier:])
            if self.draws > 1 and name in self.outside:
                is_news = any(isinstance(cause, Lead) and cause.isolated for cause in result.causes[earlier:])
                self.bench.screens[name].learn(example, is_news or verdicts.get(name) == Verdict.PASS)
        self._count(verdicts, cells)
        outside = [verdict for name, verdict in verdicts.items() if name in self.outside]
        arm.judged += not self.outside or any(verdict != Verdict.UNSUPPORTED for verdict in outside)

    def _fault(self, recipe: Recipe | None, error: Exception) -> None:
        self.result.faults.append(f"{recipe}\n{''.join(traceback.format_exception(error))}")

    def _judge(self, name: str, recipe: Recipe, example: Example) -> Verdict:
        target = self.judge.target(name)
        origin = Origin(recipe, self.shard.scope)
        brief = self.judge.brief_timeout(name) if self.draws > 1 and target.adapter else None
        judgement = self.judge.verdict(name, example, brief)
        if brief and judgement.verdict == Verdict.TIMEOUT:
            # Waiting out a slow target's whole timeout can cost a tenth of the run.
            self.result.causes.append(Lead(name, Failure(example, judgement), origin, isolated=False))
            return Verdict.INCONCLUSIVE
        failure = Failure(example, judgement) if judgement.verdict.is_finding else None
        # With its intermediates exposed, a graph is no longer the one that an optimizer would see.
        runs_kernels = target.adapter and not (target.baseline or target.infers or example.undefined)
        if not failure and runs_kernels and judgement.verdict != Verdict.UNSUPPORTED and _is_chained(example):
            failure = self.investigator.node_by_node(name, example)
        if not failure:
            return judgement.verdict
        # A slow target's time is too short to spend on whichever failure comes first.
        has_later_turn = self.adapts and self.shard.seconds_left > 2 * self.shard.seconds
        postpone = self.shard.postpones or (has_later_turn and self.judge.is_slow(name))
        causes = list(self.investigator.causes(name, failure, origin, postpone=postpone))
        if name != "numpy":
            self.result.causes += causes
            return failure.judgement.verdict
        # An oracle that is in the run has counted its own hits.
        self.result.causes += [each for each in causes if not isinstance(each, Hit) or each.target not in self.targets]
        blamed = {case.name for cases in self.investigator.known.values() for case in cases if case.target == "numpy"}
        names = [each.case.name if isinstance(each, Finding) else getattr(each, "case", "") for each in causes]
        return judgement.verdict if blamed.intersection(names) else Verdict.INCONCLUSIVE

    def _is_over_share(self, name: str) -> bool:
        """A slow target sits examples out, so that it takes no more than an even share of the time."""
        spent = {each: self.shard.spent.get(each, 0.0) + self.result.spent[each] for each in ("", *self.targets)}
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

    def _count(self, verdicts: dict[str, Verdict], cells: list[Cell]) -> None:
        for name, verdict in verdicts.items():
            self.result.verdicts[name, verdict.value] += 1
            # Of a graph that does not pass, it is not known which node the verdict is about.
            for op, version, dtype, _ in cells if len(cells) == 1 or verdict == Verdict.PASS else ():
                self.result.support[name, op, dtype, verdict.value] += 1
                key = (name, op, version, dtype)
                if verdict != Verdict.UNSUPPORTED:
                    # It can run this, so its refusals are about something finer than the dtype.
                    self.bench.refusals[key] = -(2**30)
                else:
                    self.bench.refusals[key] += 1


def _is_chained(example: Example) -> bool:
    nodes = example.model.graph.nodes
    return sum(node.op not in ("Constant", "Identity") for node in nodes) > 1

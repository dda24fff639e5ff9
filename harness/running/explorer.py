"""Works through a shard: generates, runs and judges examples."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from typing import NamedTuple

from ...engine.example import Example
from ...generators.scope import is_among
from ...generators.seeded import Origin, Recipe
from ...generators.strategies import families
from ...oracles.targets import TargetError
from ..baseline.failure import Failure
from ..budget import UNLIMITED, OutOfTime
from ..judging.blame import in_judging_order
from ..judging.foresight import Foreseen
from ..judging.stepwise import exposed
from ..judging.verdicts import Verdict
from ..triage.causes import Finding
from ..triage.sharpening import is_worth_exposing, node_by_node
from .bench import Bench
from .drawing import Drawer, Drawn, is_recheck
from .encores import Encores, hears_encores
from .hearing import Hearing
from .observing import Observer
from .screening import draws_worth
from .shard import Cell, Explored, Failed, Shard, cell_of

PACKED_AT_ONCE = 64
"""Only examples of one opset share a pack, so these take that of their first."""
_ANNOUNCED = 8
"""How many examples a target that batches hears of at once."""
_SENT_AT_ONCE = 32
_KEEPING_PACE = 3
_KNOWN_FAILURES = 3
"""So many end a model's encores. One that is known on infinities must not hide another on ties."""
_UNPACKED_INTERVAL = 16
"""A pack changes what an optimizer sees, so some examples stay alone."""


def explore(bench: Bench, shard: Shard) -> Explored:
    """It returns as soon as a batch has a failure that no case explains, so that this is saved at once."""
    explorer, budget = _Explorer(bench, shard), UNLIMITED.within(shard.seconds)
    with suppress(OutOfTime):
        while explorer.left and not explorer.has_news:
            explorer.take_batch()
            if budget.is_spent:
                break
    explorer.result.unfinished = list(explorer.left)
    return explorer.result


class _Row(NamedTuple):
    drawn: Drawn
    cells: list[Cell]


class _Explorer:
    def __init__(self, bench: Bench, shard: Shard) -> None:
        self.bench, self.judge, self.shard, self.result = bench, bench.judge, shard, Explored()
        self.tally, self.triage = self.result.tally, bench.triage(shard.targets, shard.known)
        self.left, self.has_news = list(shard.recipes), False
        self.judge.launch(shard.targets)
        self.adapts = bench.plan.examples is None
        self.targets = in_judging_order(shard.targets)
        self.outside = [name for name in self.targets if self.judge.target(name).adapter]
        screens = [bench.screens[name] for name in self.outside]
        self.drawer = Drawer(shard, screens, draws_worth(self._quickest()) if self.adapts else 1)
        self._encores = Encores(self.tally.fault)
        self._observer = Observer(self.result, self.outside, bench.novelty if self.adapts else None)
        self._computing = [name for name in self.outside if hears_encores(self.judge.target(name))]
        self._hearing = Hearing(self.judge, shard.known)
        self._verdicts: dict[Example, dict[str, Verdict]] = {}

    def _quickest(self) -> float:
        return min((self.judge.foresight(name).seconds_per_example for name in self.outside), default=0.0)

    def _draw_batch(self) -> list[Drawn]:
        if any(self.judge.target(name).batches for name in self.targets):
            return list(map(self._draw, self.left[:_ANNOUNCED]))
        if self.outside and all(self.judge.foresight(name).is_quick for name in self.outside):
            return list(map(self._draw, self.left[:_SENT_AT_ONCE]))
        if self.outside and all(map(self.judge.packs_for, self.outside)):
            batch, opset = list[Drawn](), None
            for recipe in self.left[:PACKED_AT_ONCE]:
                batch.append(drawn := self._draw(recipe, opset))
                if isinstance(drawn.example, Example):
                    opset = opset or drawn.example.model.opsets.get("")
            return batch
        return [self._draw(each) for each in takewhile(lambda each: each[:4] == self.left[0][:4], self.left)]

    def _draw(self, recipe: Recipe, opset: int | None = None) -> Drawn:
        start, drawn = time.monotonic(), self.drawer.draw(recipe, opset)
        self.result.arms[recipe.family, recipe.focus].seconds += (seconds := time.monotonic() - start)
        row = self._encores.of(drawn, seconds, self._quickest()) if self.adapts and self._computing else {}
        self.tally.spent[""] += time.monotonic() - start
        return drawn._replace(encores=row)

    def take_batch(self) -> None:
        batch = self._draw_batch()
        rows = {
            each.example: _Row(each, [cell_of(each.example, node) for node in each.example.model.graph.nodes])
            for each in batch
            if isinstance(each.example, Example)
        }
        self._hearing.foreseen, self._verdicts = {}, {}
        for name in self.outside if len(rows) > 1 or batch[0].encores else ():
            self._foresee(name, rows)
        for drawn in batch:
            if isinstance(drawn.example, Example):
                self._visit(drawn, drawn.example, rows[drawn.example].cells, self.targets)
            else:
                self._count_barren(drawn)
            del self.left[0]
            self._visit_encores(drawn)
        for name, foreseen in self._hearing.foreseen.items():
            self._try_wholes(name, foreseen, batch)

    def _sits_out(self, name: str, recipe: Recipe, cells: Sequence[Cell]) -> bool:
        if not self.adapts:
            return False
        lessons = None if is_recheck(recipe) else self.shard.support.get(name)
        return self._is_over_share(name) or bool(lessons and any(is_among(c[:3], lessons.lacking) for c in cells))

    def _foresee(self, name: str, rows: Mapping[Example, _Row]) -> None:
        start, judge = time.monotonic(), self.judge
        wanted = {
            example: drawn
            for example, (drawn, cells) in rows.items()
            if not (self._sits_out(name, drawn.recipe, cells) or judge.is_too_large(name, example))
            and not self._hearing.will_hang(name, example)
        }
        computes = name in self._computing
        examples = [e for first, drawn in wanted.items() for e in (first, *(drawn.encores if computes else ()))]
        if judge.target(name).batches:
            judge.prepare(name, examples)
        else:
            most_nodes = self.shard.scope.max_nodes if judge.packs_for(name) else 0
            alone = [each for each, drawn in wanted.items() if drawn.recipe.number % _UNPACKED_INTERVAL == 0]
            shown = [exposed(e) for e in wanted if most_nodes and e not in alone and is_worth_exposing(judge, name, e)]
            self._hearing.foreseen[name] = judge.foresight(name).of([*examples, *shown], most_nodes, alone)
        self.tally.spent[name] += (seconds := time.monotonic() - start)
        nodes = sum(len(rows[each].cells) for each in wanted)
        for example, drawn in wanted.items():
            self.result.arms[drawn.recipe[:2]].seconds += seconds * len(rows[example].cells) / nodes

    def _try_wholes(self, name: str, foreseen: Foreseen, batch: list[Drawn]) -> None:
        """What failed as a whole, though each of its models runs right alone, is an example in its own right."""
        encores = {each for drawn in batch for each in drawn.encores}
        as_pack = batch[0]._replace(recipe=batch[0].recipe._replace(family="pack"), encores={})
        for whole, parts in reversed(foreseen.failed.items()):
            # A graph with its intermediates exposed may not have been asked about alone.
            given = [self._verdicts.get(each, {}).get(name) for each in parts]
            unseen = (each for each, verdict in zip(parts, given) if not verdict and each not in encores)
            asked = (self.judge.verdict(name, each).verdict for each in unseen)
            if not all(map(_has_run, chain(filter(None, given), asked))):
                continue
            cells = [cell_of(whole, node) for node in whole.model.graph.nodes]
            self._visit(as_pack, whole, cells, [name])
            self._verdicts |= dict.fromkeys(parts, self._verdicts[whole])

    def _count_barren(self, drawn: Drawn) -> None:
        self.result.arms[drawn.recipe[:2]].examples += (drawn.recipe.focus, 0, "") not in self.shard.crowded
        self.result.barren.append(drawn.recipe)
        if isinstance(drawn.example, Exception):
            self.tally.fault(drawn.recipe, drawn.example)

    def _visit(self, drawn: Drawn, example: Example, cells: list[Cell], targets: Sequence[str]) -> None:
        asked = (n for n in targets if self._hearing.in_hand(n, example) or not self._sits_out(n, drawn.recipe, cells))
        self._observer.judged(drawn.recipe, example, self._verdicts_on(drawn, example, asked), cells)

    def _visit_encores(self, drawn: Drawn) -> None:
        """Those that were answered along with their model, up to the first unknown failure. None is worth a load."""
        verdicts = self._verdicts[drawn.example] if isinstance(drawn.example, Example) else {}
        targets, failures = [name for name, verdict in verdicts.items() if _has_run(verdict)], Counter[str]()
        for encore in drawn.encores:
            if not (targets := [name for name in targets if self._hearing.in_hand(name, encore)]):
                return
            verdicts = self._verdicts_on(drawn, encore, targets)
            self.tally.encores += 1
            failures.update(name for name, verdict in verdicts.items() if not _has_run(verdict))
            patient = (name for name in verdicts if failures[name] < _KNOWN_FAILURES)
            targets = [name for name in patient if not self._hearing.foreseen[name].doubts(encore)]

    def _verdicts_on(self, drawn: Drawn, example: Example, targets: Iterable[str]) -> dict[str, Verdict]:
        verdicts = self._verdicts[example] = {}
        try:
            for name in targets:
                self._try(name, drawn, example, verdicts)
        except OutOfTime:
            # Unless it has shown a failure already, the example is left for a resumed run.
            if not any(verdict.is_finding for verdict in verdicts.values()):
                raise
            self.has_news = True
        self.tally.count(drawn.recipe.family, example, verdicts)
        self.tally.skipped.update(name for name in self.targets if name not in verdicts)
        return verdicts

    def _try(self, name: str, drawn: Drawn, example: Example, verdicts: dict[str, Verdict]) -> None:
        start, is_news, recipe = time.monotonic(), False, drawn.recipe
        turn = drawn.encores.get(example)
        try:
            if self.judge.is_too_large(name, example):
                return
            start = time.monotonic()
            failure = self._judge(name, example, may_expose=turn is None)
            if failure.judgement.verdict.is_finding:
                origin = Origin(recipe, drawn.scope, turn) if recipe.family in families() else None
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
        if self.drawer.draws > 1 and name in self.outside and turn is None:
            self.bench.screens[name].learn(example, is_news or verdicts.get(name) == Verdict.PASS)

    def _judge(self, name: str, example: Example, may_expose: bool) -> Failure:
        """Or, if its verdict is no finding, the example and that verdict."""
        whole = Failure(name, example, self._hearing.verdict(name, example))
        if whole.judgement.verdict == Verdict.UNSUPPORTED:
            self._observer.refused(name, example, whole.judgement.detail)
        strayed = False
        if may_expose and _has_run(whole.judgement.verdict) and is_worth_exposing(self.judge, name, example):
            for failure in node_by_node(self.judge, name, example, self._hearing.in_hand(name, exposed(example))):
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


def _has_run(verdict: Verdict) -> bool:
    return verdict in (Verdict.PASS, Verdict.INCONCLUSIVE)

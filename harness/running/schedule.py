"""Decides which family and operator each example is drawn for."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ...engine.ir.graph import bare, domain_of
from ...generators.scope import Scope
from ...generators.seeded import Recipe
from ...generators.strategies import families
from ...oracles.targets import parse
from .plan import Plan
from .selection import focuses
from .shard import Arm, ArmResult, Cell, Source

_FINDING_WORTH = 20
_MEMORY = 0.97
"""What is left of an arm's past after each further example of it."""
_RARELY_USED = 0.5
"""The weight of an operator outside the default domain."""
_RETRIES = 30
_SETS_OF_CONTENTS, _BEFORE_ENCORES, _SHORT_RUN = 5, 4, 400
_WITH_ENCORES = 0.3
"""The share of a timed run's single nodes that get them."""
_SHARE_OF_A_SOURCE = 16
_CHEAP_NODES = 3
"""Families whose examples cost more than so many single nodes share time, rather than turns."""


@dataclass
class _Record:
    """Sums in which older examples fade."""

    examples: float = 0.0
    judged: float = 0.0
    seconds: float = 0.0
    failures: float = 0.0
    news: float = 0.0

    def add(self, result: ArmResult, news: int) -> None:
        fading = _MEMORY**result.examples
        self.examples = self.examples * fading + result.examples
        self.judged = self.judged * fading + result.judged
        self.seconds = self.seconds * fading + result.seconds
        self.failures = self.failures * fading + result.failures
        self.news = self.news * fading + news

    def promise(self) -> float:
        """Relative to an ordinary arm: up for news, and down for refusals, known causes and cost."""
        examples = self.examples + 1
        useful = max((self.judged + 1 - self.failures) / examples, 0.03)
        cost = (self.seconds + 0.005) / examples
        return useful * (1 + 4 * (self.news + 1) / examples) * min(1.0, 0.01 / cost) ** 0.5


class Schedule:
    def __init__(self, plan: Plan, scope: Scope, source: Source | None = None) -> None:
        self._plan, every = plan, families()
        self._focuses = source.focuses(lambda: focuses(plan, scope)) if source else focuses(plan, scope)
        for name, ops in self._focuses.items():
            random.Random(f"{plan.seed} {name}").shuffle(ops)
        self._shares = {name: every[name].share if name in every else _SHARE_OF_A_SOURCE for name in self._focuses}
        # Each family's turns are spread evenly over a round, and a round opens with one turn of each.
        turns = [(turn / share, name, turn) for name, share in self._shares.items() for turn in range(share)]
        self._round = [(name, turn) for _, name, turn in sorted(turns)]
        least = max(_BEFORE_ENCORES * len(self._focuses.get("node", ())), _SHORT_RUN)
        self._head, self._turn = least + -least % len(self._round), 0
        self._long_round = [
            (at, encore)
            for at, (name, _) in enumerate(self._round)
            for encore in (range(1, 1 + _SETS_OF_CONTENTS) if name == "node" else [0])
        ]
        self._records = {(name, op): _Record() for name, ops in self._focuses.items() for op in ops}
        self._parts = {
            (name, op): self._shares[name] * ops.count(op) / len(ops) * (_RARELY_USED if domain_of(op) else 1.0)
            for name, ops in self._focuses.items()
            for op in ops
        }
        self._examples: Counter[str] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        # An exporter has a baseline too, but its bugs are in single operators.
        optimizers_only = all(each.is_optimizer for each in map(parse, plan.target_names))
        self._bearing = {
            name: every[name].on_optimizers if optimizers_only and name in every else 1.0 for name in self._focuses
        }
        self._reached: set[Cell] = set()
        self._random = random.Random(plan.seed)

    @property
    def ops(self) -> list[str]:
        return sorted({bare(op) for ops in self._focuses.values() for op in ops})

    def _fixed(self, number: int) -> Arm:
        rounds, position = divmod(number, len(self._round))
        name, turn = self._round[position]
        ops = self._focuses[name]
        return name, ops[(rounds * self._shares[name] + turn) % len(ops)]

    def recipes(self, first: int, count: int) -> list[Recipe]:
        """With --examples, a function of the seed alone. With --time, half of them go where the news is."""
        numbers = range(first, first + count)
        if self._plan.examples is not None:
            return list(map(self._fixed_recipe, numbers))
        thrift = self._thrift()
        weights = [record.promise() * thrift[arm[0]] * self._parts[arm] for arm, record in self._records.items()]
        promising, recipes = iter(self._random.choices(list(self._records), weights, k=count)), list[Recipe]()
        while len(recipes) < count:
            number, arm, self._turn = first + len(recipes), next(promising), self._turn + 1
            arm = arm if self._turn % 2 or self._is_barren(self._turn, thrift) else self._fixed(self._turn // 2)
            is_met = arm[0] == "node" and self._records[arm].examples >= _BEFORE_ENCORES
            encores = range(1, 1 + _SETS_OF_CONTENTS) if is_met and self._random.random() < _WITH_ENCORES else [0]
            recipes += [Recipe(*arm, self._plan.seed, number, each) for each in encores]
        return recipes[:count]

    def _fixed_recipe(self, number: int) -> Recipe:
        """Once each operator has had a few models, single nodes come in rows that share one."""
        rounds, position = divmod(number - self._head, len(self._long_round))
        if rounds < 0:
            return Recipe(*self._fixed(number), self._plan.seed, number)
        turn, encore = self._long_round[position]
        number = self._head + rounds * len(self._round) + turn
        return Recipe(*self._fixed(number), self._plan.seed, number, encore)

    def _thrift(self) -> dict[str, float]:
        """By family, from 0 to 1. A target that compiles takes ten times as long for a graph as for a node."""
        costs = {name: self._seconds[name] / max(self._examples[name], 1) for name in self._focuses}
        cheap = _CHEAP_NODES * max(costs.get("node", 0.0), 0.002)
        return {name: self._bearing[name] * cheap / max(cost, cheap) for name, cost in costs.items()}

    def _is_barren(self, number: int, thrift: Mapping[str, float]) -> bool:
        """Whether to pass over a fixed turn, because its arm is dear or gives little but refusals and known causes."""
        arm = self._fixed(number // 2)
        return self._random.random() > min(2 * self._records[arm].promise(), 1) * thrift[arm[0]]

    def replacement(self, barren: Recipe) -> Recipe | None:
        """Another recipe in place of one that gave no example, so that --examples is met."""
        total = self._plan.examples
        if total is None or barren.number >= _RETRIES * total:
            return None
        number = barren.number + total
        return Recipe(*self._fixed(number + number // total), barren.seed, number)

    def reward(self, recipe: Recipe) -> None:
        """Its example has become a case."""
        if record := self._records.get((recipe.family, recipe.focus)):
            record.news += _FINDING_WORTH

    def charge(self, recipe: Recipe, seconds: float) -> None:
        """For taking its failing graph apart."""
        self._seconds[recipe.family] += seconds

    def learn(self, arms: Mapping[Arm, ArmResult]) -> None:
        for arm, result in arms.items():
            if record := self._records.get(arm):
                news = len(result.cells - self._reached)
                self._reached |= result.cells
                record.add(result, news)
                self._examples[arm[0]] += result.examples
                self._seconds[arm[0]] += result.seconds

"""Shares out a timed run's examples among families and operators, by what each has shown so far."""

import heapq
import random
from collections.abc import Mapping
from dataclasses import dataclass

from ...engine.ir.graph import domain_of
from ...generators.seeded import Recipe
from ...generators.strategies import families
from ...oracles.targets import parse
from .novelty import tells_news
from .plan import Plan
from .shard import Arm, ArmResult

_FINDING_WORTH = 60
_NEWS_AT_FIRST, _LEAST_NEWS, _NEWS_OF_A_GRAPH = 4.0, 0.05, 0.3
"""For each example. Graphs never run out of news, so they get more of the time as single nodes do."""
_MEMORY, _FAMILY_MEMORY = 0.97, 0.999
"""What is left of the past after each further example."""
_RARELY_USED = 0.5
"""The weight of an operator outside the default domain."""
_MOST_FOR_A_SPECIALIST = 6
"""A family for a few operators gives each of them at most so many times its share as a single node."""
_CHEAP = 2
"""What costs more than so many times the usual shares time, rather than turns."""


@dataclass
class _Record:
    """Sums in which older examples fade."""

    examples: float = 0.0
    useful: float = 0.0
    """Those that were neither refused nor failed."""
    seconds: float = 0.0
    news: float = 0.0

    def add(self, result: ArmResult, memory: float) -> None:
        fading = memory**result.examples
        self.examples = self.examples * fading + result.examples
        self.useful = self.useful * fading + max(result.judged - result.failures, 0)
        self.seconds = self.seconds * fading + result.seconds
        self.news = self.news * fading + result.news

    @property
    def usefulness(self) -> float:
        return max((self.useful + 1) / (self.examples + 1), 0.03)

    @property
    def pace_of_news(self) -> float:
        return self.news / (self.examples + 1)

    @property
    def promise(self) -> float:
        """The news that its next example may bring."""
        return self.pace_of_news + _NEWS_AT_FIRST / (self.examples + 1) + _LEAST_NEWS

    def thrift(self, usual: "_Record") -> float:
        """From 0 to 1."""
        is_measured = self.seconds and self.examples and usual.seconds and usual.examples
        return min(_CHEAP * usual.seconds / usual.examples * self.examples / self.seconds, 1.0) if is_measured else 1.0


class Steering:
    def __init__(self, plan: Plan, focuses: Mapping[str, list[str]], shares: Mapping[str, int]) -> None:
        """Both tables are by family."""
        every = families()
        self._records = {(name, op): _Record() for name, ops in focuses.items() for op in ops}
        self._family_records = {name: _Record() for name in focuses}
        self._parts = {
            (name, op): shares[name] * ops.count(op) / len(ops) * (_RARELY_USED if domain_of(op) else 1.0)
            for name, ops in focuses.items()
            for op in ops
        }
        for (name, op), part in self._parts.items():
            if tells_news(name) and ("node", op) in self._parts:
                self._parts[name, op] = min(part, _MOST_FOR_A_SPECIALIST * self._parts["node", op])
        # An exporter has a baseline too, but its bugs are in single operators.
        optimizers_only = all(each.is_optimizer for each in map(parse, plan.target_names))
        self._bearing = {
            name: every[name].on_optimizers if optimizers_only and name in every else 1.0 for name in focuses
        }
        lots = random.Random(plan.seed)
        self._waits = {arm: lots.random() for arm in self._records}
        """The part of its interval that each arm has still to wait."""

    def next_arms(self, count: int) -> list[Arm]:
        """Each comes at even intervals, so that even a slow target meets every operator soon."""
        weights = {arm: self._weight(arm) for arm in self._records}
        due, now, arms = sorted((self._waits[arm] / weight, arm) for arm, weight in weights.items()), 0.0, []
        for _ in range(count):
            now, arm = due[0]
            heapq.heapreplace(due, (now + 1 / weights[arm], arm))
            arms.append(arm)
        self._waits = {arm: (time - now) * weights[arm] for time, arm in due}
        return arms

    def _weight(self, arm: Arm) -> float:
        """Up for news, and down for refusals, failures and cost: its own, and those of its family."""
        own, family = self._records[arm], self._family_records[name := arm[0]]
        # An operator with little to vary shows that first as a single node.
        plain = self._records.get(("node", arm[1]), own)
        news = min(own.promise, plain.promise) if tells_news(name) else _NEWS_OF_A_GRAPH + own.pace_of_news
        thrift = family.thrift(self._family_records.get("node", family)) * own.thrift(family)
        return float(self._parts[arm] * self._bearing[name] * own.usefulness * family.usefulness * thrift * news**0.5)

    def reward(self, recipe: Recipe) -> None:
        """Its example has become a case."""
        if record := self._records.get((recipe.family, recipe.focus)):
            record.news += _FINDING_WORTH

    def charge(self, recipe: Recipe, seconds: float) -> None:
        """For taking its failing graph apart."""
        if record := self._family_records.get(recipe.family):
            record.seconds += seconds

    def learn(self, arms: Mapping[Arm, ArmResult]) -> None:
        for arm, result in arms.items():
            if record := self._records.get(arm):
                record.add(result, _MEMORY)
                self._family_records[arm[0]].add(result, _FAMILY_MEMORY)

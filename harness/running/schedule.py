"""Decides which family and operator each example is drawn for."""

import random

from ...engine.ir.graph import bare
from ...generators.scope import Scope
from ...generators.seeded import Recipe
from ...generators.strategies import families
from .plan import Plan
from .selection import focuses
from .shard import Arm, Source
from .steering import Steering

_RETRIES = 30
_SETS_OF_CONTENTS, _BEFORE_ENCORES, _SHORT_RUN = 5, 4, 400
_SHARE_OF_A_SOURCE = 16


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
        self._head = least + -least % len(self._round)
        self._long_round = [
            (at, encore)
            for at, (name, _) in enumerate(self._round)
            for encore in (range(1, 1 + _SETS_OF_CONTENTS) if name == "node" else [0])
        ]
        self.steering = Steering(plan, self._focuses, self._shares)

    @property
    def ops(self) -> list[str]:
        return sorted({bare(op) for ops in self._focuses.values() for op in ops})

    def _fixed(self, number: int) -> Arm:
        rounds, position = divmod(number, len(self._round))
        name, turn = self._round[position]
        ops = self._focuses[name]
        return name, ops[(rounds * self._shares[name] + turn) % len(ops)]

    def recipes(self, first: int, count: int) -> list[Recipe]:
        """With --examples, a function of the seed alone. With --time, they go where the news is."""
        numbers = range(first, first + count)
        if self._plan.examples is not None:
            return list(map(self._fixed_recipe, numbers))
        return [Recipe(*arm, self._plan.seed, number) for arm, number in zip(self.steering.next_arms(count), numbers)]

    def _fixed_recipe(self, number: int) -> Recipe:
        """Once each operator has had a few models, single nodes come in rows that share one."""
        rounds, position = divmod(number - self._head, len(self._long_round))
        if rounds < 0:
            return Recipe(*self._fixed(number), self._plan.seed, number)
        turn, encore = self._long_round[position]
        number = self._head + rounds * len(self._round) + turn
        return Recipe(*self._fixed(number), self._plan.seed, number, encore)

    def replacement(self, barren: Recipe) -> Recipe | None:
        """Another recipe in place of one that gave no example, so that --examples is met."""
        total = self._plan.examples
        if total is None or barren.number >= _RETRIES * total:
            return None
        number = barren.number + total
        return Recipe(*self._fixed(number + number // total), barren.seed, number)

"""Decides which family and operator each example is drawn for. Only this differs between timed and counted runs."""

import heapq
import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import astuple, replace
from itertools import chain
from statistics import median

from ....engine.ir.graph import bare
from ....generators.scope import Form, Scope
from ....generators.seeded import Recipe
from ....generators.strategies import families
from ....oracles.changes import aimed_ops, changed_lines
from ....oracles.targets import nearest, parse
from ...errors import BadInput
from ...judging.verdicts import Verdict
from ...reporting.report import Report
from ..config import Config
from ..selection import focuses
from .batch import Arm, ArmResult, Batch, Source

_RETRIES, _SHARE_OF_A_SOURCE, _FINER_ROUND = 30, 16, 25
_FLOOR = 0.1
"""An arm that shows nothing new keeps this part of the time of one that always does."""
_TRIES_OF_AN_OPERATOR, _TRIES_OF_A_DTYPE = 3, 8
_KEEPING_PACE = 3
_REWARD_OF_A_RARE_PASS, _REWARD_OF_A_NAMED_PASS = 4, 200
_SHARE_OF_AIMED_ARMS = 3
"""Relative to that of all arms before aiming."""
_MORE_LARGE_MODELS = 5
_WIDEST_TO_NARROWEST = 40
_USUAL_SECONDS = 0.01
_EARLY_TURNS, _LEAD_OF_SINGLE_NODES = 12, 4
_SLOW_SECONDS, _CANDIDATES = 0.02, 6


class FixedScheduler:
    """Goes round the families and operators in an order that the seed alone decides."""

    def __init__(self, config: Config, scope: Scope, source: Source | None = None) -> None:
        self._config, every = config, families()
        self._focuses = source.focuses(lambda: focuses(config, scope)) if source else focuses(config, scope)
        self._shares = dict.fromkeys(self._focuses, _SHARE_OF_A_SOURCE)
        self._is_gate = all(parse(name).is_optimizer for name in config.target_names)
        if config.passes and not (self._is_gate and config.seconds):
            raise BadInput("--pass needs a run by --time, in which every target is an optimizer")
        for name, ops in self._focuses.items():
            random.Random(f"{config.seed} {name}").shuffle(ops)
            if family := every.get(name):
                on_optimizers = math.ceil(_FINER_ROUND * family.share * family.on_optimizers)
                self._shares[name] = on_optimizers if self._is_gate and not source else family.share
        # Each family's turns are spread evenly over a round, and a round opens with one turn of each.
        turns = [(turn / share, name, turn) for name, share in self._shares.items() for turn in range(share)]
        self._round = [(name, turn) for _, name, turn in sorted(turns)]

    @property
    def ops(self) -> list[str]:
        return sorted({bare(op) for ops in self._focuses.values() for op in ops})

    def _arm(self, number: int) -> Arm:
        rounds, position = divmod(number, len(self._round))
        name, turn = self._round[position]
        ops = self._focuses[name]
        return name, ops[(rounds * self._shares[name] + turn) % len(ops)]

    def recipes(self, first: int, count: int) -> list[Recipe]:
        return [Recipe(*self._arm(number), self._config.seed, number) for number in range(first, first + count)]

    def replacement(self, barren: Recipe) -> Recipe | None:
        """Returns another recipe in place of one that gave no example, so that --examples is met."""
        total = self._config.examples
        if total is None or barren.number >= _RETRIES * total:
            return None
        number = barren.number + total
        return Recipe(*self._arm(number + number // total), barren.seed, number)

    def aim(self, report: Report) -> list[str]:
        return []

    def learn(self, arms: Mapping[Arm, ArmResult]) -> None:
        pass

    def steered(self, batch: Batch, report: Report) -> Batch:
        """Sets each pass's reward. It is higher for one that has seldom fired, and highest for a named one."""
        fired = {name: count for each in report.targets.values() for name, count in each.passes.items()}
        for name in self._config.passes if all(each.passes for each in report.targets.values()) else ():
            if name not in fired:
                raise BadInput(f"unknown pass {name}{nearest(name, fired) or '; there are ' + ', '.join(fired)}")
        usual = sum(fired.values()) / max(len(fired), 1)
        rewards = {name: min((usual + 1) / (count + 1), _REWARD_OF_A_RARE_PASS) for name, count in fired.items()}
        rewards |= dict.fromkeys(self._config.passes, _REWARD_OF_A_NAMED_PASS)
        return replace(batch, rewards=rewards) if self._is_gate else batch


class AdaptiveScheduler(FixedScheduler):
    """Gives each arm its share of the time, scaled by how often its examples still show something new."""

    def __init__(self, config: Config, scope: Scope, source: Source | None = None) -> None:
        super().__init__(config, scope, source)
        # The small models of a few operators are soon used up, and one large model costs as much as fifty of them.
        if (config.ops or config.only) and "large" in self._shares:
            self._shares["large"] *= _MORE_LARGE_MODELS
        # A family of one operator must not take hundreds of turns while most operators wait for their second.
        fewest = max(len(set(ops)) for ops in self._focuses.values()) / _WIDEST_TO_NARROWEST
        self._parts = {
            (name, op): self._shares[name] * number / max(len(ops), fewest)
            for name, ops in self._focuses.items()
            for op, number in Counter(ops).items()
        }
        self._results, self._random = defaultdict[Arm, ArmResult](ArmResult), random.Random(config.seed)
        self._waits = {arm: self._random.random() for arm in self._parts}
        """The part of its interval that each arm has still to wait."""
        self._changes: dict[str, list[int]] = {}

    def recipes(self, first: int, count: int) -> list[Recipe]:
        """Draws each arm at even intervals, so that even a slow target meets every operator soon."""
        weights, recipes, now = self._weights(), [], 0.0
        due = sorted((self._waits[arm] / weight, arm) for arm, weight in weights.items())
        for number in range(first, first + count):
            now, arm = due[0]
            heapq.heapreplace(due, (now + 1 / weights[arm], arm))
            recipes.append(Recipe(*arm, self._config.seed, number))
        self._waits = {arm: (time - now) * weights[arm] for time, arm in due}
        return recipes

    def aim(self, report: Report) -> list[str]:
        """Favours and returns the operators in the name of a --pass, or around what differs from --since."""
        self._changes = changed_lines(report.locations if self._is_gate else {}, self._config.since)
        found = aimed_ops(self.ops, self._config.passes, self._changes)
        aimed = {arm: part for arm, part in self._parts.items() if bare(arm[1]) in found}
        factor = _SHARE_OF_AIMED_ARMS * sum(self._parts.values()) / (sum(aimed.values()) or 1)
        self._parts |= {arm: part * factor for arm, part in aimed.items()}
        return sorted(found)

    def _weights(self) -> dict[Arm, float]:
        """Returns each arm's weight. Every arm starts with one new example at its family's usual cost."""
        costs = defaultdict[str, list[float]](list)
        for (name, _), result in self._results.items():
            costs[name] += [result.seconds / result.examples] if result.examples else []
        # With a mean, one hang would starve all the operators of its family.
        usual = median([_USUAL_SECONDS, *chain(*costs.values())])
        prior = {name: median([usual, *costs[name]]) for name in self._focuses}
        results = ((arm, part, self._results[arm]) for arm, part in self._breadth_first().items())
        return {a: part * (1 + r.news + _FLOOR * r.examples) / (prior[a[0]] + r.seconds) for a, part, r in results}

    def _breadth_first(self) -> dict[Arm, float]:
        """Returns the arms' parts. Single nodes lead at first, as a graph mostly fails on a bug that one node shows."""
        turns = {arm: self._results[arm].examples for arm in self._parts if arm[0] == "node" and not self._is_gate}
        is_early = sum(turns.values()) < _EARLY_TURNS * len(turns)
        return self._parts | {arm: self._parts[arm] * _LEAD_OF_SINGLE_NODES for arm in turns if is_early}

    def learn(self, arms: Mapping[Arm, ArmResult]) -> None:
        for arm, result in arms.items():
            self._results[arm] = ArmResult(*map(sum, zip(astuple(self._results[arm]), astuple(result))))

    def steered(self, batch: Batch, report: Report) -> Batch:
        batch = replace(super().steered(batch, report), changes=self._changes, candidates=self.candidates(report))
        return replace(batch, resting=self._resting(report), avoided=self._avoided(report))

    def _resting(self, report: Report) -> frozenset[str]:
        """Returns the targets that have taken more than an even share of the time, and much more than generation."""
        spent = {name: report.targets[name].seconds for name in self._config.target_names if name in report.targets}
        even = (sum(spent.values()) + report.generation_seconds) / len(spent)
        most = 1 + max(even, _KEEPING_PACE * report.generation_seconds)
        return frozenset(name for name in spent if spent[name] > most)

    def _avoided(self, report: Report) -> frozenset[Form]:
        """Returns the operators and dtypes that one of the targets was given, and has never run right."""
        tries, ran = Counter[Form](), set[Form]()
        for op, row in self._random.choice(list(report.targets.values())).support.items():
            for dtype, counts in row.items():
                forms = [(op, 0, dtype), (op, 0, ""), ("", 0, dtype)]
                tries.update(forms)
                ran.update(forms if Verdict.PASS in counts or Verdict.INCONCLUSIVE in counts else ())
        least = {(True, True): 1, (True, False): _TRIES_OF_AN_OPERATOR, (False, True): _TRIES_OF_A_DTYPE}
        return frozenset(f for f, count in tries.items() if f not in ran and count >= least[bool(f[0]), bool(f[2])])

    def candidates(self, report: Report) -> int:
        """Returns how many examples to draw for each that is run: several for slow targets, if drawing is cheap."""
        running = sum(each.seconds for each in report.targets.values())
        is_slow = running > max(_SLOW_SECONDS * report.examples, _KEEPING_PACE * report.generation_seconds)
        return _CANDIDATES if is_slow and not self._is_gate else 1

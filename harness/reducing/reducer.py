"""The whole reduction of one failure: edits, a smaller draw, the plainest choices, and plain names."""

import math
import time
from collections.abc import Callable

from ...engine.example import Example
from ...engine.facts import facts
from ...engine.numerics.tensor import Tensor
from ...engine.registry import OPERATORS, opset_of
from ...generators.seeded import Origin, shrink
from ..baseline.features import features_of
from ..budget import Budget
from ..judging.observation import Observation
from .canonical import plainest_choices, plainest_neighbours, plainest_operator
from .passes.candidates import validate
from .passes.structure import renamed
from .search import Test, complexity, reduce

_SMALL_ENOUGH = 12
_DRAWS_PER_ELEMENT, _MOST_DRAWS_IN_VAIN = 3, 200
_SECONDS_IN_VAIN = 1.0
"""On a long draw, Hypothesis may spend many seconds on reordering before it proposes another."""


def is_reducible(example: Example) -> bool:
    """Whether the engine runs the example. Only then can it tell that an edit leaves the model valid."""
    model = example.model
    found = (OPERATORS.find(op, opset_of(op, model), model.dialect) for op in model.ops)
    return all(found)


class Reduction:
    def __init__(
        self, failure: Observation, test: Test, budget: Budget, enough: Callable[[Observation], object]
    ) -> None:
        """Prepares a reduction, which stops early at a failure that is `enough`."""
        self.best, self._test, self._budget, self._enough = failure, test, budget, enough
        self.is_complete = False

    def run(self, origin: Origin | None, keeps_operators: bool = False) -> Observation:
        if not is_reducible(self.best.example):
            return self.best
        if not self._edit():
            if origin and _elements(self.best.example) > _SMALL_ENOUGH:
                self._redraw(origin)
            edited = self.best
            plainer = plainest_operator(plainest_neighbours(edited, self._test, self._budget), self._test)
            kept = edited if keeps_operators and not self._enough(plainer) else plainer
            self.best = plainest_choices(kept, self._test, self._budget)
            if self.best is not edited and not self._enough(self.best):
                self._edit()
        self.is_complete = not self._budget.is_spent
        return self.best if self._enough(self.best) else self._tidied()

    def _edit(self) -> bool:
        def keep(failure: Observation) -> object:
            self.best = failure
            return self._enough(failure)

        return bool(self._enough(reduce(self.best, self._test, self._budget, enough=keep)))

    def _redraw(self, origin: Origin) -> None:
        """Hypothesis knows which sizes go together, such as heads and hidden width, where blind edits do not."""
        ops, budget = features_of(self.best.example).ops, self._budget.within(self._budget.left / 3)
        patience = min(_DRAWS_PER_ELEMENT * _elements(self.best.example), _MOST_DRAWS_IN_VAIN)
        fewest, in_vain, gained_at = math.inf, 0, time.process_time()

        def fails(example: Example) -> bool:
            nonlocal fewest, in_vain, gained_at
            failure = self._test(example) if ops <= set(example.model.ops) else None
            if failure is None or self._enough(failure):
                return False
            if _elements(example) < fewest:
                fewest, in_vain, gained_at = _elements(example), 0, time.process_time()
            return True

        def is_over() -> bool:
            nonlocal in_vain
            in_vain += 1
            return in_vain > patience or time.process_time() - gained_at > _SECONDS_IN_VAIN or budget.is_spent

        drawn = shrink(origin, fails, is_over)
        if failure := drawn and self._test(drawn):
            other = reduce(failure, self._test, self._budget.within(self._budget.left / 2))
            is_simpler = complexity(other.example) < complexity(self.best.example)
            if features_of(other.example).ops == ops and is_simpler and not self._enough(other):
                self.best = other

    def _tidied(self) -> Observation:
        """Returns the failure with plain names, unless it needs its own."""
        example = self.best.example
        has_subgraphs = any(node.subgraphs for node in example.model.graph.nodes)
        tidy = None if has_subgraphs else validate(renamed(example), example)
        return (tidy and self._test(tidy)) or self.best


def _elements(example: Example) -> int:
    graph = example.model.graph
    values = (example.values[0][name] for name in (*graph.inputs, *graph.initializers))
    trained = (each for node in graph.nodes if facts(node.op).holds_model for each in node.attributes.values())
    listed = sum(len(each) for each in trained if isinstance(each, tuple))
    return listed + sum(value.size for value in values if isinstance(value, Tensor))

"""The greedy search: take any edit that is valid, simpler and still failing, until none is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any, TypeAlias

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT64
from ...engine.ir.graph import StoredTensor
from ...oracles import wire
from ..baseline.feature import Kind
from ..baseline.features import features_of
from ..budget import UNLIMITED, Budget
from ..judging.observation import Observation
from ..judging.verdicts import Judgement
from .passes import sizes, structure, subgraphs, values
from .passes.candidates import Candidate, Candidates, validate
from .passes.equations import simpler_equations
from .passes.tables import plainer_tables
from .passes.trees import smaller_forests

Pass: TypeAlias = Callable[[Example, Judgement], Candidates]
Test: TypeAlias = Callable[[Example], Observation | None]
"""Gives the failure if the example fails in the way that is sought."""

ISOLATING: tuple[Pass, ...] = (structure.fewer_steps, structure.fewer_nodes)
SHRINKING: tuple[Pass, ...] = (
    structure.plainer_spelling,
    *ISOLATING,
    subgraphs.counting_loops,
    structure.plainer_operators,
    subgraphs.plainer_bodies,
    structure.plainer_operands,
    structure.results_first,
    structure.fewer_options,
    simpler_equations,
    smaller_forests,
    plainer_tables,
    sizes.shorter_sequences,
    sizes.smaller_maps,
    sizes.shorter_axes,
    sizes.smaller_factors,
    sizes.single_parts,
    sizes.lower_ranks,
    values.plainer_tensors,
    structure.simpler_attributes,
    values.plainer_elements,
)
_REPEATING = (structure.plainer_operators, structure.plainer_operands, structure.fewer_options)
"""The passes whose edits mean the same whatever the sizes and values are."""


def _arrays(example: Example) -> list[Any]:
    feeds = [plain for step in example.steps for plain in step.values() if plain is not None]
    feeds = [np.array([*each.values()]) if isinstance(each, dict) else each for each in feeds]
    stored = [*example.model.graph.initializers.values(), *feeds]
    return [np.asarray(array) for each in stored for array in (each if isinstance(each, list) else [each])]


def _oddness(parts: Iterable[Any]) -> float:
    """Returns 0 for all ones, and more as the numbers' sizes, signs and digits grow."""
    arrays = [np.asarray(each).ravel() for each in parts]
    texts = (each for array in arrays if array.dtype.kind in "OUc" for each in array if each != "a")
    with np.errstate(all="ignore"):
        numbers = np.concatenate([[], *(each.astype(FLOAT64) for each in arrays if each.dtype.kind not in "OUc")])
        digits = sum(numbers != np.round(numbers, places) for places in (0, 1, 3)) + (2 * numbers % 1 != 0)
        each = np.log2(1 + np.abs(numbers)) + 0.5 * (numbers < 0) + 3 * digits + 0.25
    each = np.where(numbers == 1, 0, np.nan_to_num(each, nan=2001, posinf=2000) + (numbers == -np.inf))
    return float(each.sum()) + sum(1 + len(str(text)) for text in texts)


def _outline(example: Example) -> tuple[int, ...]:
    nodes = example.model.graph.nodes
    return len(nodes), len(example.steps), sum(node.op != "Identity" for node in nodes), subgraphs.body_size(example)


def complexity(example: Example) -> tuple[float, ...]:
    """Features come before size, so that those which are left are needed."""
    graph, arrays = example.model.graph, _arrays(example)
    attributes = [value for node in graph.nodes for value in node.attributes.values()]
    numbers = [value for value in attributes if isinstance(value, int | float | tuple | np.ndarray | StoredTensor)]
    return (
        *_outline(example),
        len(structure.led_by_leaves(example)),
        sum(each.kind not in Kind.SIZE for each in features_of(example).coarse),
        sum(array.size for array in arrays),
        len(graph.outputs) + len(arrays) + sum(sum(array.shape) + array.ndim for array in arrays),
        sum(np.size(each) + np.ndim(each) for each in numbers),
        round(_oddness([*arrays, *numbers]), 6),
    )


_complexity_to_beat = lru_cache(maxsize=1)(complexity)


def _fingerprint(candidate: Candidate) -> int:
    graph = candidate.model.graph
    nodes = [(node.op, node.inputs, node.outputs, repr(node.attributes)) for node in graph.nodes]
    small = {name: each if isinstance(each, np.ndarray) else id(each) for name, each in graph.initializers.items()}
    types = list(map(str, graph.inputs.values()))
    return hash(wire.pack([candidate.model.spelling.value, nodes, types, list(graph.outputs), small, candidate.steps]))


def distinct(candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    seen = set[int]()
    for candidate in candidates:
        if (fingerprint := _fingerprint(candidate)) not in seen:
            seen.add(fingerprint)
            yield candidate


def _if_simpler(candidate: Candidate, origin: Example, tried: set[int]) -> Example | None:
    if (fingerprint := _fingerprint(candidate)) in tried:
        return None
    tried.add(fingerprint)
    example = validate(candidate, origin)
    if example and (_outline(example) < _outline(origin) or complexity(example) < _complexity_to_beat(origin)):
        return example
    return None


def simpler_examples(seen: Observation, edit: Pass, tried: set[int], budget: Budget = UNLIMITED) -> Iterator[Example]:
    """Yields the valid and simpler examples that a pass proposes, each only once."""
    candidates = takewhile(lambda _: not budget.is_spent, edit(seen.example, seen.judgement))
    return filter(None, (_if_simpler(each, seen.example, tried) for each in candidates))


def valid(candidates: Iterable[Candidate], origin: Example, budget: Budget) -> Iterator[Example]:
    return filter(None, (validate(each, origin) for each in takewhile(lambda _: not budget.is_spent, candidates)))


class _Search:
    """An edit that cured the failure once will most likely cure it again, so it is put off until the last round."""

    def __init__(
        self, failure: Observation, test: Test, budget: Budget, enough: Callable[[Observation], object]
    ) -> None:
        self.failure, self._test, self._budget, self._enough = failure, test, budget, enough
        self.is_over = False
        self._tried: set[int] = set()
        self._cures: set[object] = set()

    def round(self, passes: Sequence[Pass], thorough: bool) -> bool:
        """Whether anything was gained."""
        before = self.failure
        for edit in passes:
            position: int | None = 0
            while position is not None and not self.is_over:
                position = self._step(edit, position, thorough and self.failure is before)
        return self.failure is not before

    def _step(self, edit: Pass, first: int, thorough: bool) -> int | None:
        """Takes the first edit from position `first` on that keeps the failure, and returns its position."""
        own = self.failure
        for position, candidate in islice(enumerate(edit(own.example, own.judgement)), first, None):
            self.is_over = self._budget.is_spent
            if self.is_over:
                break
            if not (example := _if_simpler(candidate, own.example, self._tried)):
                continue
            before, after = features_of(own.example), features_of(example)
            loss = (edit, after.ops, before.coarse - after.coarse if after.ops == before.ops else None)
            if loss in self._cures and not thorough:
                self._tried.remove(_fingerprint(candidate))
            elif failure := self._test(example):
                self.failure = failure
                self.is_over = bool(self._enough(self.failure))
                return position
            elif edit in _REPEATING and loss[2] != frozenset():
                self._cures.add(loss)
        return None


def reduce(
    failure: Observation,
    test: Test,
    budget: Budget,
    passes: Sequence[Pass] = SHRINKING,
    enough: Callable[[Observation], object] = lambda _: False,
) -> Observation:
    """Stops at a fixed point, at the end of its budget, or once `enough` holds."""
    search = _Search(failure, test, budget, enough)
    while not search.is_over and (search.round(passes, thorough=False) or search.round(passes, thorough=True)):
        pass
    return search.failure

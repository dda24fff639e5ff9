"""The examples that come near the changed lines of a target, and further examples in their neighbourhood."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from ..engine.example import Example
from .scope import Scope
from .seeded import Recipe, varied
from .surroundings import in_other_surroundings

_KEPT_PER_PROBE, _TRIES = 6, 4
_FRESH = 0.4
"""The share of the turns that is left to fresh examples."""
_REACHING = 20
"""How much more an example counts if it reaches a changed line itself."""


class _Entry(NamedTuple):
    example: Example
    recipe: Recipe
    """That of the generated example from which it descends."""


class Corpus:
    """Varies most the examples that pass rare and deep probes, since those get furthest through a rule's checks."""

    def __init__(self) -> None:
        self._kept: defaultdict[tuple[int, bool], deque[_Entry]] = defaultdict(partial(deque, maxlen=_KEPT_PER_PROBE))
        self._uses: Counter[tuple[int, bool]] = Counter()
        self._depths: dict[tuple[int, bool], int] = {}
        """The fewest probes of any rewrite that passed this one."""
        self._drawn: _Entry | None = None

    def add(self, example: Example, recipe: Recipe, probes: Sequence[int]) -> None:
        """`probes` are those that its rewrite has passed. One on a changed line is negative."""
        descendant = self._drawn if self._drawn and self._drawn.example is example else None
        self._uses.update(keys := [(probe, min(probes) < 0) for probe in probes])
        self._depths |= {key: min(self._depths.get(key, len(keys)), len(keys)) for key in keys}
        # Descendants would crowd out the examples of other templates, so they stand only for what they pass first.
        for key in (key for key in keys if not (descendant and key in self._kept)):
            self._kept[key].append(descendant or _Entry(example, recipe))

    def draw(self, turn: Recipe, scope: Scope) -> Example | None:
        """Returns an example to run in place of a recipe's own, or None."""
        if not self._kept or (random := Random(repr(turn) + "corpus")).random() < _FRESH:
            return None
        weights = [_REACHING ** key[1] * self._depths[key] ** 2 / uses for key, uses in self._uses.items()]
        [key] = random.choices(list(self._uses), weights)
        self._uses[key] += 1
        # In a small model, a deviation is likelier to meet the rule, and the rewrite takes less time.
        parent, recipe = min(random.choices(self._kept[key], k=2), key=lambda x: len(x.example.model.graph.nodes))
        is_edited = random.random() < 0.6
        for _ in range(_TRIES):
            if is_edited:
                near = in_other_surroundings(random.randrange, parent, scope, without=())
            else:
                near = varied(recipe, random, scope)
            if near and scope.admits(near) and _outline(near) != _outline(parent):
                self._drawn = _Entry(near, recipe)
                return near
        return None


def _outline(example: Example) -> object:
    """What an optimizer sees of a model, but for its names."""
    graph = example.model.graph
    constants = {name: (each.shape, np.asarray(each).tobytes()) for name, each in graph.initializers.items()}
    nodes = [repr((node.op, node.attributes, list(map(constants.get, node.inputs)))) for node in graph.nodes]
    return nodes, sorted(map(repr, graph.inputs.values())), len(graph.outputs)

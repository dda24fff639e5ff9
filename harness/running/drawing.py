"""Turns a shard's recipes into examples that its targets are likely to run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...engine.example import Example
from ...generators.scope import Form, Scope
from ...generators.seeded import Recipe, generate, with_encores
from ...generators.strategies import families
from .screening import Screen, rivals
from .shard import Shard
from .support import Lessons

_RECHECK_INTERVAL = 8


class Drawn(NamedTuple):
    recipe: Recipe
    example: Example | Exception | None
    scope: Scope
    further: Iterable[Example | Exception | None] = ()
    """Its model with other contents, each drawn when it is asked for."""
    encores: Mapping[Example, int] = {}
    """Those of them that are to be run, each with its place."""


def _dares(recipe: Recipe) -> bool:
    return hash((recipe.seed, recipe.number)) % _RECHECK_INTERVAL == 0


def is_recheck(recipe: Recipe) -> bool:
    """Some single nodes ignore what has been learned, so that a wrong lesson does not last."""
    return recipe.family == "node" and _dares(recipe)


class Drawer:
    def __init__(self, shard: Shard, screens: list[Screen], draws: int) -> None:
        """With several `draws` for a recipe, the screens pick one."""
        self._shard, self._screens, self.draws = shard, screens, draws

        def avoiding(*sets: frozenset[Form]) -> Scope:
            return replace(shard.scope, avoided=frozenset().union(*sets))

        lessons, crowded = list(shard.support.values()) or [Lessons()], shard.crowded
        self._for_rechecks = avoiding(crowded)
        self._for_nodes = avoiding(crowded, frozenset.intersection(*(each.lacking for each in lessons)))
        # One node that a target lacks wastes a whole graph for it, so the targets take turns.
        self._for_graphs = [avoiding(crowded, *each) for each in lessons]
        self._for_daring_graphs = [avoiding(crowded, each.lacking, each.faulty) for each in lessons]
        # An idiom cannot do without its operators, and gives them only usual operands.
        self._for_patterns = [avoiding(each.lacking) for each in lessons]

    def _scope(self, recipe: Recipe) -> Scope:
        if families()[recipe.family].least_nodes == 1:
            return self._for_rechecks if is_recheck(recipe) else self._for_nodes
        for_graphs = self._for_daring_graphs if _dares(recipe) else self._for_graphs
        scopes = self._for_patterns if recipe.family == "pattern" else for_graphs
        return scopes[recipe.number % len(scopes)]

    def draw(self, recipe: Recipe, opset: int | None = None) -> Drawn:
        """In that opset, if the recipe has an example there."""
        shard = self._shard
        if shard.source and recipe.family not in families():
            try:
                return Drawn(recipe, shard.source.draw(recipe, shard.scope), shard.scope)
            except Exception as error:
                return Drawn(recipe, error, shard.scope)
        scope = self._scope(recipe)
        pinned = self._best(recipe, replace(scope, min_opset=opset, max_opset=opset)) if opset else None
        return pinned if pinned and pinned.example else self._best(recipe, scope)

    def _best(self, recipe: Recipe, scope: Scope) -> Drawn:
        if recipe.encore:
            return Drawn(recipe, generate([recipe], scope)[0], scope)
        rows = {each: with_encores(each, scope) for each in rivals(recipe, self.draws)}
        drawn = [Drawn(each, next(row), scope, row) for each, row in rows.items()]
        return max(drawn, key=self._worth) if drawn[1:] else drawn[0]

    def _worth(self, drawn: Drawn) -> float:
        if not isinstance(drawn.example, Example):
            # A fault of opdiff must not be screened away.
            return math.inf if drawn.example else -1
        return sum(screen.worth(drawn.example) for screen in self._screens)

"""Where running an example costs far more than drawing one, several are drawn and the most telling one is run."""

from collections import Counter
from collections.abc import Hashable
from itertools import product

from ...engine.example import Example
from ...generators.seeded import Recipe
from ..baseline.traits import Kind, profile

_SECONDS_PER_DRAW = 0.008
"""Of the target's time. A draw takes about a quarter of that."""
_MOST_DRAWS = 12
_RIVAL_STRIDE = 2**40
_RARE = ("not finite", "from 2^24", "from 2^53")


def draws_worth(seconds_per_example: float) -> int:
    return max(1, min(int(seconds_per_example / _SECONDS_PER_DRAW), _MOST_DRAWS))


def rivals(recipe: Recipe, count: int) -> list[Recipe]:
    """The recipe, and others for the same family and operator that no schedule hands out."""
    return [recipe._replace(number=recipe.number + at * _RIVAL_STRIDE) for at in range(count)]


def _features(example: Example) -> set[Hashable]:
    found = profile(example)
    dtypes = {value for _, value in found.choices if not value.isdigit()}
    general = {trait for trait in found.traits if not trait.op}
    contents = {trait.feature for trait in found.traits if trait.kind == Kind.CONTENT and trait.feature in _RARE}
    pairs = [*product(found.ops, general), *product(dtypes, contents), *product(found.ops, dtypes, contents)]
    return {*found.ops, *found.traits, *found.choices, *dtypes, *pairs}


class Screen:
    """What one target has been given, and how much of that was worth its time."""

    def __init__(self) -> None:
        self._tries: Counter[Hashable] = Counter()
        self._telling: Counter[Hashable] = Counter()

    def learn(self, example: Example, was_telling: bool) -> None:
        """An example tells nothing if it is refused, or fails for a cause that is known."""
        features = _features(example)
        self._tries.update(features)
        self._telling.update(features if was_telling else ())

    def worth(self, example: Example) -> float:
        """What is new in it, times the chance that it tells something."""
        features = _features(example)
        news = sum(1 / (1 + self._tries[each]) ** 2 for each in features) ** 0.5
        return float(news * min((self._telling[each] + 1) / (self._tries[each] + 1) for each in features))

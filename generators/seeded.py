"""Generates examples that a seed alone decides, and has Hypothesis shrink them.

Hypothesis's own backend mixes in constants from whatever modules are imported, and its bookkeeping costs more than
building the model. So a run feeds the strategies' choices straight from a seeded generator. To shrink an example, a
backend replays the same choices into Hypothesis, which takes it from there.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from itertools import repeat
from typing import Any, NamedTuple

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from ..engine.example import Example
from .draws import Draws, drawing
from .input_sets import depends_on_contents, with_other_inputs
from .scope import Scope
from .strategies import build, drafted

_source: ContextVar[random.Random] = ContextVar("source")
_BACKEND = "opdiff-seeded"
_INPUT_SETS = 4
"""How many further sets of inputs a model gets, if its result depends on their contents."""


class Recipe(NamedTuple):
    """All that is needed to generate one example again, with the same opdiff."""

    family: str
    focus: str
    seed: int
    number: int


class Origin(NamedTuple):
    """Where a generated example came from."""

    recipe: Recipe
    scope: Scope
    turn: int | None = None
    """The class of contents that it was given, if it is a further input set."""


def _seeded(recipe: Recipe, turn: int | None = None) -> random.Random:
    return random.Random(repr(tuple(recipe)) + ("" if turn is None else str(turn)))


def _attempt(recipe: Recipe, scope: Scope) -> Example | Exception | None:
    try:
        return build(_seeded(recipe).randrange, recipe.family, recipe.focus, scope)
    except Exception as error:
        return error


def generate(recipes: Sequence[Recipe], scope: Scope) -> list[Example | Exception | None]:
    """For each recipe its example, None if it gave none, or the exception that shows a fault of opdiff."""
    return [_attempt(recipe, scope) for recipe in recipes]


def varied(recipe: Recipe, rng: random.Random, scope: Scope) -> Example | None:
    """Makes a recipe's first choices again, and the others afresh. A pattern's very first is that of its template."""
    sources = repeat(_seeded(recipe), rng.choice((1, 1, 1, 8, 16, 32)))
    return build(lambda count: next(sources, rng).randrange(count), recipe.family, recipe.focus, scope)


def input_sets(recipe: Recipe, scope: Scope) -> Iterator[tuple[Example, Origin]]:
    """Yields the recipe's example, if it has one, and then the same model with each further set of inputs."""
    first, needs = drafted(_seeded(recipe).randrange, recipe.family, recipe.focus, scope)
    if first is None:
        return
    yield first, Origin(recipe, scope)
    # Each model starts at another class of contents, so that an operator meets them all.
    start = _seeded(recipe).randrange(2**16)
    for turn in range(start, start + _INPUT_SETS) if depends_on_contents(first, needs) else ():
        if other := with_other_inputs(Draws(_seeded(recipe, turn).randrange), first, needs, turn):
            yield other, Origin(recipe, scope, turn)


class _SeededProvider(PrimitiveProvider):
    lifetime = "test_case"

    def draw_boolean(self, p: float = 0.5) -> bool:
        return True

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
        assert min_value is not None and max_value is not None
        return _source.get().randint(min_value, max_value)

    def draw_float(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("generators draw integers only")

    draw_string = draw_bytes = draw_float


AVAILABLE_PROVIDERS[_BACKEND] = f"{__name__}.{_SeededProvider.__name__}"


@st.composite
def _replayed(draw: st.DrawFn, recipe: Recipe, scope: Scope, turn: int | None) -> Example | None:
    # Hypothesis spends its first call on the simplest draws, whatever the backend. That must not pass for the failure.
    if not draw(st.booleans()):
        return None
    _source.set(_seeded(recipe))
    first, needs = drafted(drawing(draw), recipe.family, recipe.focus, scope)
    if turn is None or not (first and depends_on_contents(first, needs)):
        return first
    _source.set(_seeded(recipe, turn))
    return with_other_inputs(Draws(drawing(draw)), first, needs, turn)


class _StillFails(Exception):
    pass


class _OutOfTime(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through."""


def shrink(origin: Origin, fails: Callable[[Example], bool], is_over: Callable[[], bool] = bool) -> Example | None:
    """The simplest draw for which `fails` holds that Hypothesis reaches from the origin. It asks `is_over` at each."""
    best: Example | None = None

    @settings(
        backend=_BACKEND,
        max_examples=2,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
    )
    @given(_replayed(*origin))
    def search(example: Example | None) -> None:
        nonlocal best
        if is_over():
            raise _OutOfTime
        if example is not None and fails(example):
            best = example
            raise _StillFails

    with suppress(_StillFails, _OutOfTime, Flaky):
        search()
    return best

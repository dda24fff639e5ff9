"""Runs the strategies outside pytest, so that a seed alone decides each example.

Hypothesis's own backend mixes in constants from whatever modules are imported, and steers by what it drew before.
The backend here draws from one seeded generator and nothing else. Shrinking is still Hypothesis's.
"""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from ..engine.example import Example
from .scope import Scope
from .strategies import build

_source: ContextVar[random.Random] = ContextVar("source")
_BACKEND = "opdiff-seeded"


class Recipe(NamedTuple):
    """All that is needed to generate one example again, with the same opdiff."""

    family: str
    focus: str
    seed: int
    number: int


class _SeededProvider(PrimitiveProvider):
    lifetime = "test_case"

    def draw_boolean(self, p: float = 0.5) -> bool:
        return _source.get().random() < p

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:  # type: ignore[override]
        assert min_value is not None and max_value is not None
        return _source.get().randint(min_value, max_value)

    def draw_float(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("generators draw integers only")

    draw_string = draw_bytes = draw_float


AVAILABLE_PROVIDERS[_BACKEND] = _SeededProvider


def _settings(count: int, *phases: Phase) -> settings:
    return settings(
        backend=_BACKEND,
        # Hypothesis spends its first call on the simplest example, whatever the backend.
        max_examples=count + 1,
        phases=[Phase.generate, *phases],
        database=None,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
    )


@st.composite
def _when_seeded(draw: st.DrawFn, make: Callable[[st.DrawFn], Any]) -> Any:
    """`make`'s result, but None in Hypothesis's first call, where every draw gives its least value."""
    source = _source.set(_AlwaysTrue())
    seeded = draw(st.booleans())
    _source.reset(source)
    return make(draw) if seeded else None


class _AlwaysTrue(random.Random):
    def random(self) -> float:
        return 0.0


def _build(draw: st.DrawFn, recipe: Recipe, scope: Scope) -> Example | None:
    _source.set(random.Random(repr(tuple(recipe))))
    return build(draw, recipe.family, recipe.focus, scope)


def generate(recipes: Sequence[Recipe], scope: Scope) -> list[Example | Exception | None]:
    """For each recipe its example, None if it gave none, or the exception that shows a fault of opdiff."""
    results: list[Example | Exception | None] = []

    def make(draw: st.DrawFn) -> None:
        if len(results) < len(recipes):
            # Should Hypothesis abandon an oversized example, this is what stays.
            results.append(None)
            try:
                results[-1] = _build(draw, recipes[len(results) - 1], scope)
            except Exception as error:
                results[-1] = error

    @_settings(len(recipes))
    @given(_when_seeded(make))
    def collect(_: None) -> None:
        pass

    collect()
    return results


class _StillFails(Exception):
    pass


class _OutOfTime(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through."""


def shrink(recipe: Recipe, scope: Scope, fails: Callable[[Example], bool], deadline: float) -> Example | None:
    """The simplest draw for which `fails` holds that Hypothesis reaches from the recipe by a monotonic `deadline`."""
    best: Example | None = None

    @_settings(1, Phase.shrink)
    @given(_when_seeded(lambda draw: _build(draw, recipe, scope)))
    def search(example: Example | None) -> None:
        nonlocal best
        if time.monotonic() > deadline:
            raise _OutOfTime
        if example is not None and fails(example):
            best = example
            raise _StillFails

    with suppress(_StillFails, _OutOfTime, Flaky):
        search()
    return best

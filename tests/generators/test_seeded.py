"""A run's examples are those of the Hypothesis strategies, and Hypothesis shrinks them."""

import subprocess
import sys
from itertools import islice

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opdiff import generators
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Origin, Recipe, generate, input_sets, shrink
from opdiff.generators.strategies import families


@pytest.mark.parametrize("recipe", [Recipe("graph", "Conv", 3, 1), Recipe("node", "Slice", 3, 2)])
def test_shrinking_starts_from_the_very_example(recipe):
    [example] = generate([recipe], Scope())
    seen = []
    shrink(Origin(recipe, Scope()), lambda each: seen.append(each.serialized))
    assert seen == [example.serialized]


@pytest.mark.floors
def test_shrinking_starts_from_the_very_input_set():
    recipe, seen = Recipe("node", "Exp", 0, 1), []
    (first, _), _, (other, origin) = islice(input_sets(recipe, Scope()), 3)
    shrink(origin, lambda each: seen.append(repr(each)))
    assert seen == [repr(other)] != [repr(first)] and other.model is first.model


def test_a_graph_shrinks_to_what_the_failure_needs():
    recipe = next(
        recipe
        for recipe in (Recipe("graph", "Neg", 0, number) for number in range(100))
        if len(generate([recipe], Scope())[0].model.graph.nodes) > 5
    )
    assert len(shrink(Origin(recipe, Scope()), lambda each: True).model.graph.nodes) == 2


@pytest.mark.parametrize("family", ["node", "graph", "empty", "roll", "rotary", "gqa", "intdiv"])
@settings(max_examples=15, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_the_public_strategies_give_runnable_examples(family, data):
    example = data.draw(getattr(generators, family)())
    assert len(example.expected(len(example.steps) - 1)) == len(example.proto.graph.output)
    graph = example.proto.graph
    inputs = {each.name for each in graph.input}
    assert inputs - {each.name for each in graph.initializer} <= set(example.steps[0]) <= inputs


@pytest.mark.parametrize("limit", [2, 3])
def test_max_nodes_holds(limit):
    recipes = [Recipe(family, "Div", 0, n) for family in ("graph", "empty", "intdiv", "pattern") for n in range(25)]
    assert max(len(each.model.graph.nodes) for each in generate(recipes, Scope(limit)) if each) == limit


_EACH_AS_THE_FIRST = """
import os
from opdiff.generators.seeded import Recipe, Scope, generate
for recipe in {recipes}:
    if not os.fork():
        print(generate([recipe], Scope())[0].serialized.hex(), flush=True)
        os._exit(0)
    os.wait()
"""


def test_an_example_is_the_same_as_the_first_of_a_process():
    recipes = [Recipe(name, family.focuses(Scope())[0], 1, 1) for name, family in families().items()]
    script = _EACH_AS_THE_FIRST.format(recipes=recipes)
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [each.serialized.hex() for each in generate(recipes, Scope())]

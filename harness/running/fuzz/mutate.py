"""A random walk away from an example, by the edits that reduce a failure and that find out how far it reaches."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from random import Random
from typing import TypeAlias

from ....engine.example import Example
from ....engine.ir import dtypes
from ....engine.ir.graph import Graph
from ....generators.contents import contents
from ....generators.draws import Draws
from ....generators.nodes import GENERATORS
from ....generators.scope import Scope
from ....generators.seeded import Recipe, generate
from ....generators.surroundings import in_other_surroundings
from ...baseline.feature import LENGTHS
from ...judging.verdicts import PASSED
from ...reducing.passes import growth, sizes, structure
from ...reducing.passes.candidates import Candidate, leaves, room_for, validate, with_leaf, with_node
from ...reducing.passes.kin import relatives, swapped
from ...reducing.passes.retyping import dtypes_in, retyped
from ...reducing.passes.versions import other_opsets

Step: TypeAlias = Callable[[Example, Random], Iterable[Candidate | Example | None]]
_CANDIDATES_TO_CHOOSE_FROM, _CANDIDATES_TRIED, _LONGEST_WALK = 24, 6, 4


def larger(example: Example, random: Random) -> Iterable[Candidate]:
    return random.choice(list(growth.larger(example)))


def resized(example: Example, random: Random) -> Iterator[Candidate]:
    """Changes one length of the inputs and constants to another, which is short or beside the edge of a tile."""
    arrays = leaves(example)
    for old in {dim for array in arrays.values() for dim in array.shape if dim}:
        new = random.choice([old - 1, old + 1, 2 * old, random.randint(0, 7), random.choice(LENGTHS[:9]) + 1])
        for group in sizes.axis_groups(arrays, old)[:_CANDIDATES_TRIED]:
            # Several axes of one leaf grow by a power. What is empty in this step may not be in another.
            shapes = ([new if (n, at) in group else d or 1 for at, d in enumerate(a.shape)] for n, a in arrays.items())
            if max(map(math.prod, shapes)) <= room_for(example):
                yield sizes.along(example, group, sizes.stretched(new))


def lower_rank(example: Example, _: Random) -> Iterable[Candidate]:
    return sizes.lower_ranks(example, PASSED)


def other_values(example: Example, random: Random) -> Iterator[Candidate]:
    for name, array in leaves(example).items():
        if array.dtype.kind != "c":
            draws = Draws(random.randrange)
            yield with_leaf(example, name, lambda each, draws=draws: contents(draws, each.dtype, each.shape))  # type: ignore[misc]


def other_numbers(example: Example, random: Random) -> Iterator[Candidate]:
    def nudged(number: int) -> int:
        return number + random.choice((0, 0, 0, -1, 1, -2, 2))

    for _ in range(_CANDIDATES_TRIED):
        yield sizes.with_numbers(Candidate(example.model, example.steps), nudged)


def other_dtype(example: Example, random: Random) -> Iterator[Candidate]:
    for old in dtypes_in(example):
        for new in random.sample(
            [each for each in (*dtypes.COMMON, *dtypes.ALL) if each.kind != "c" and each != old], 3
        ):
            yield from retyped(example, old, new)


def other_opset(example: Example, _: Random) -> Iterable[Candidate]:
    return other_opsets(example)


def other_roles(example: Example, _: Random) -> Iterator[Candidate]:
    yield from structure.mirrored(example)
    yield from structure.other_outputs(example)
    yield from (structure.with_constants(example, [name]) for name in example.steps[0])


def other_surroundings(example: Example, random: Random) -> Iterator[Example | None]:
    yield in_other_surroundings(random.randrange, example, Scope())


def other_attribute(example: Example, random: Random) -> Iterator[Candidate]:
    """Sets one attribute as a fresh node of that operator has it."""
    node = random.choice(example.model.graph.nodes)
    recipes = [Recipe("node", node.op, 0, random.randrange(2**32))] if node.op in GENERATORS.ops() else []
    for fresh in (each for each in generate(recipes, Scope(max_nodes=1)) if isinstance(each, Example)):
        theirs = fresh.model.graph.nodes[-1].attributes
        for name in (each for each in sorted({*theirs, *node.attributes}) if not isinstance(theirs.get(each), Graph)):
            kept = {key: value for key, value in node.attributes.items() if key != name}
            yield with_node(
                example, node, replace(node, attributes=kept | ({name: theirs[name]} if name in theirs else {}))
            )


def sibling(example: Example, random: Random) -> Iterator[Example | None]:
    node = random.choice(example.model.graph.nodes)
    for ops, _ in relatives(node.op):
        yield from (swapped(example, node, op) for op in random.sample(ops, min(len(ops), 2)))


ANY_WAY: tuple[Step, ...] = (
    *(larger, larger, resized, resized, lower_rank, other_values, other_values, other_numbers),
    *(other_dtype, other_dtype, other_opset, other_roles, other_attribute, other_attribute, sibling),
)
_AROUND = (*ANY_WAY, *[other_surroundings] * 5)


def _step(example: Example, step: Step, random: Random, scope: Scope) -> Example:
    candidates = list(islice(filter(None, step(example, random)), _CANDIDATES_TO_CHOOSE_FROM))
    tried = random.sample(candidates, min(len(candidates), _CANDIDATES_TRIED))
    valid = (each if isinstance(each, Example) else validate(each, example) for each in tried)
    return next((each for each in valid if each and scope.admits(each)), example)


def neighbour(example: Example, random: Random, scope: Scope, steps: tuple[Step, ...] = _AROUND) -> Example | None:
    """Returns the end of a random walk, or None if no step led anywhere."""
    moved = example
    for step in random.choices(steps, k=random.randint(1, _LONGEST_WALK)):
        moved = _step(moved, step, random, scope)
    return None if moved is example else moved

"""Edits that go the other way, to find out at which sizes a failure ends."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product

import numpy as np

from ....engine.example import Example
from ....engine.ir.dtypes import FLOATS, Array
from ....engine.registry import resolve
from .candidates import Candidate, Candidates, leaves, with_leaf, with_leaves, with_node
from .sizes import along, axis_groups, is_setting, stretched, with_numbers
from .structure import with_constants

_LENGTHS = (2, 3, 4, 7, 8, 16, 32)
_LONG_LENGTHS, _WAYS_TO_BE_LONG = (128, 1024), 4
_HIGHEST_RANK = 5
_GROUPS_TRIED = 12
_MOST_ELEMENTS = 2**18


def _data(example: Example) -> dict[str, Array]:
    first = example.model.graph.nodes[0].inputs[:1]
    return {name: array for name, array in leaves(example).items() if name in first or not is_setting(array)}


def _with_data(example: Example, change: Callable[[Array], Array]) -> Iterator[Candidate]:
    """Yields the example with all its data changed, and then with only the first tensor changed."""
    names = list(_data(example))
    for chosen in dict.fromkeys([tuple(names), tuple(names[:1])]):
        yield with_leaves(example, lambda name, array, chosen=chosen: change(array) if name in chosen else array)  # type: ignore[misc]


def larger(example: Example) -> Iterator[Candidates]:
    """Yields, for each longer axis and each higher rank, the ways to get there."""
    longest = max((dim for array in _data(example).values() for dim in array.shape), default=1)
    yield from (_in_proportion(_longer(example, length), length) for length in _LENGTHS if length > longest)
    yield from (islice(_longer(example, length), _WAYS_TO_BE_LONG) for length in _LONG_LENGTHS if length > longest)
    rank = max((array.ndim for array in _data(example).values()), default=0)
    for more in range(1, _HIGHEST_RANK - rank + 1):
        places = (tuple(range(more)), tuple(range(-more, 0)))
        yield (candidate for axes in places for candidate in _with_data(example, partial(np.expand_dims, axis=axes)))
    yield _in_proportion(_with_data(example, lambda array: np.tile(array, (2, 2, 2))), 8)


def _in_proportion(candidates: Candidates, factor: int) -> Candidates:
    """Yields each candidate also with larger numbers, since a shift or a pad may have to exceed the axis."""
    for candidate in candidates:
        yield from (
            candidate,
            with_numbers(candidate, lambda number: number * factor + 1 if abs(number) > 1 else number),
        )


def _longer(example: Example, length: int) -> Candidates:
    """Yields longer tensors. At most one axis of each grows, or the sizes would explode."""
    arrays = leaves(example)
    if max((array.size for array in arrays.values()), default=0) * length > _MOST_ELEMENTS:
        return
    yield from _with_data(example, lambda array: np.stack([array] * length))
    for dim in sorted({dim for array in arrays.values() for dim in array.shape if dim}, reverse=True):
        groups = [group for group in axis_groups(arrays, dim) if len(dict(group)) == len(group)]
        yield from (along(example, group, stretched(length)) for group in groups[:_GROUPS_TRIED])
    yield from _with_data(example, lambda array: np.stack([array] * length, -1))


def folded(example: Example) -> Candidates:
    """Yields the same elements, or a few more, in the shape of a cube."""

    def cube(array: Array) -> Array:
        return np.resize(array, (math.ceil(array.size ** (1 / 3)),) * 3) if array.size > 3 else array

    return _with_data(example, cube)


def fullness(example: Example) -> int:
    """Grows with the last two axes of each tensor and with the variety of its floats, up to a modest size."""
    areas = (math.prod(min(dim, 8) for dim in array.shape[-2:]) for array in _data(example).values())
    return sum(areas) + sum(min(len(np.unique(array)), 8) for array in _floats(example).values())


def _floats(example: Example) -> dict[str, Array]:
    return {name: array for name, array in leaves(example).items() if array.dtype in FLOATS and array.size > 1}


def ordinary(example: Example) -> Candidates:
    """Yields edits towards a real model: constant parameters, varied values, a higher rank, explicit attributes."""
    random, graph = np.random.default_rng(0), example.model.graph
    yield with_constants(example, list(example.steps[0])[1:])
    for names in (_floats(example), *([name] for name in _floats(example))):
        drawn = {name: np.round(random.normal(size=leaves(example)[name].shape), 2) for name in names}
        yield with_leaves(example, lambda name, array, drawn=drawn: drawn.get(name, array).astype(array.dtype))  # type: ignore[misc]
    for name, axis in product(_data(example), (0, -1)):
        yield with_leaf(example, name, partial(np.expand_dims, axis=axis))
    for node in graph.nodes:
        defaults = resolve(node, example.model)[1].defaults
        yield with_node(example, node, replace(node, attributes={**defaults, **node.attributes}))

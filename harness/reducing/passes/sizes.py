"""Edits that change the lengths and ranks of tensors."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from ....engine.example import Example
from ....engine.ir.dtypes import Array, limits
from ....engine.registry import resolve
from ....generators.dynamic import resized
from ...judging.verdicts import Judgement
from .candidates import Candidate, Candidates, leaves, with_attributes, with_leaf, with_leaves, with_node

Axes: TypeAlias = Collection[tuple[str, int]]
"""Axes of leaves, as (name, axis)."""

_SHORT_LIST = 12
_LONGEST_PART = 100
_LONG = 40
_AXIS_NAMES = ("axis", "axes", "dims", "perm")


def is_setting(array: Array) -> bool:
    """Whether a leaf may configure its node, like a shape or a list of axes, rather than be its data."""
    return array.ndim <= 1 and array.size <= _SHORT_LIST and array.dtype.kind == "i"


def axis_groups(arrays: dict[str, Array], length: int) -> list[Axes]:
    """Sets of equally long axes that may have to change together, largest first."""
    axes = [(name, axis) for name, array in arrays.items() for axis, dim in enumerate(array.shape) if dim == length]
    groups = [axes, [each for each in axes if not is_setting(arrays[each[0]])]]
    for name, axis in axes:
        from_back = axis - arrays[name].ndim
        groups.append([each for each in axes if each[1] - arrays[each[0]].ndim == from_back])
        groups.append([each for each in axes if each[1] == axis])
    if len(axes) <= 7:
        groups += [list(group) for count in (3, 2) for group in combinations(axes, count)]
    groups += [[each] for each in axes]
    return sorted(filter(None, dict.fromkeys(map(tuple, groups))), key=len, reverse=True)


def along(example: Candidate | Example, axes: Axes, change: Callable[[Array, int], Array]) -> Candidate:
    def changed(name: str, array: Array) -> Array:
        for leaf, axis in axes:
            array = change(array, axis) if leaf == name and axis < array.ndim else array
        return array

    return with_leaves(example, changed)


def _window(start: int, length: int) -> Callable[..., Array]:
    return lambda array, axis: array[(slice(None),) * axis + (slice(start, start + length),)].copy()


def stretched(length: int) -> Callable[[Array, int], Array]:
    def stretch(array: Array, axis: int) -> Array:
        if array.shape[axis]:
            return array.take(np.arange(length) % array.shape[axis], axis)
        return resized(array, (*array.shape[:axis], length, *array.shape[axis + 1 :]))

    return stretch


def with_numbers(
    candidate: Candidate, change: Callable[[int], int], *, attributes: bool = True, leaves: bool = True
) -> Candidate:
    """Changes the integers that may refer to a length: those of attributes and of integer leaves but the first."""
    first = candidate.model.graph.nodes[0].inputs[:1]

    def leaf(name: str, array: Array) -> Array:
        if not leaves or array.dtype.kind != "i" or name in first or array.size > 4096:
            return array
        low, high = limits(array.dtype)
        numbers = [min(max(change(each), low), high) for each in array.ravel().tolist()]
        return np.array(numbers, array.dtype).reshape(array.shape)

    def attribute(name: str, value: Any) -> Any:
        if not attributes or name in (*_AXIS_NAMES, "to"):
            return value
        if isinstance(value, tuple):
            return tuple(change(item) if type(item) is int else item for item in value)
        # A 0 or a 1 may be a flag, for which the specification gives no other number a meaning.
        return change(value) if type(value) is int and value not in (0, 1) else value

    return with_attributes(with_leaves(candidate, leaf), attribute)


def shorter_axes(example: Example, failure: Judgement) -> Candidates:
    arrays = leaves(example)
    for length in sorted({dim for array in arrays.values() for dim in array.shape if dim != 1}, reverse=True):
        shorter = [n for n in (1, 2, 3, 4, 8, 9, 16, 17, 32, length // 2, length - 1) if 0 < n < length] or [1, 2]
        if length > _LONG:
            # Each is nearer than the last, so that the search bisects its way to the least length that fails.
            shorter = [1, 2, 8, 32, *(length - (length >> bits) for bits in range(1, length.bit_length()))]
        for axes in axis_groups(arrays, length):
            for new in dict.fromkeys(shorter):
                starts = [0, length - new, *(min(at, length - new) for at in failure.index)]
                starts += range(length) if length <= 6 else [(length - new) // 2]
                starts = starts if length <= _LONG or new <= 32 else starts[:1]
                for start in dict.fromkeys(starts) if length else [0]:
                    candidate = along(example, axes, _window(start, new) if length else stretched(new))
                    yield candidate
                    if start == 0:
                        yield from _following(candidate, length, new)


def shortened_by_one(example: Example, length: int) -> Candidates:
    for axes in axis_groups(leaves(example), length):
        candidate = along(example, axes, _window(0, length - 1))
        yield from (candidate, *_following(candidate, length, length - 1))


def smaller_factors(example: Example, _: Judgement) -> Candidates:
    """Lengths that are multiples of one number, such as heads times head size, shrink together."""
    arrays = leaves(example)
    lengths = {dim for array in arrays.values() for dim in array.shape if dim > 1}
    numbers = {value for node in example.model.graph.nodes for value in node.attributes.values() if type(value) is int}
    ratios = [(old, new) for old in sorted(lengths | numbers, reverse=True) for new in (1, 2, 8) if new < old]
    for old, new in dict.fromkeys([*ratios, (2, 1), (3, 1)]):
        axes = [
            (name, at) for name, array in arrays.items() for at, dim in enumerate(array.shape) if dim and dim % old == 0
        ]

        def scaled(number: int, old: int = old, new: int = new) -> int:
            return number // old * new if number > 0 and number % old == 0 else number

        for group in dict.fromkeys([tuple(axes), tuple((n, at) for n, at in axes if at == arrays[n].ndim - 1)]):
            candidate = along(example, group, lambda array, at: _window(0, scaled(array.shape[at]))(array, at))
            yield from (candidate, with_numbers(candidate, scaled), with_numbers(candidate, scaled, leaves=False))


def single_parts(example: Example, _: Judgement) -> Candidates:
    """Lowers a count, such as that of heads, to 1, and the first operand's last axis to whatever then fits."""
    arrays = leaves(example)
    for node in example.model.graph.nodes:
        first = arrays.get(node.inputs[0]) if node.inputs else None
        for name, value in node.attributes.items() if first is not None and first.ndim else ():
            if type(value) is int and value > 1 and name not in (*_AXIS_NAMES, "to"):
                for length in range(1, min(arrays[node.inputs[0]].shape[-1], _LONGEST_PART)):
                    candidate = with_node(example, node, replace(node, attributes={**node.attributes, name: 1}))
                    yield with_leaf(
                        candidate, node.inputs[0], partial(_window(0, length), axis=arrays[node.inputs[0]].ndim - 1)
                    )


def _following(candidate: Candidate, old: int, new: int) -> Candidates:
    """Yields a shortened example with its sizes restated, or with its indices brought back in range."""
    yield with_numbers(candidate, lambda number: new if number == old else number)
    yield with_numbers(candidate, lambda number: min(max(number, -new), new - 1), attributes=False)
    yield with_numbers(candidate, lambda number: number - old + new if number >= old - 1 else number, attributes=False)


def _without_entry(candidate: Candidate, count: int, at: int) -> Candidate:
    """Drops one entry from every list that has one per axis, and two from a list of pads."""
    first = candidate.model.graph.nodes[0].inputs[:1]

    def dropped(length: int) -> list[int]:
        return [at] if length == count else [at, at + count] if length == 2 * count else []

    def leaf(name: str, array: Array) -> Array:
        listed = array.ndim == 1 and array.size <= _SHORT_LIST and name not in first
        return np.delete(array, dropped(len(array))) if listed else array

    def attribute(name: str, value: Any) -> Any:
        listed = isinstance(value, tuple) and name != "perm"
        return tuple(item for i, item in enumerate(value) if i not in dropped(len(value))) if listed else value

    return with_attributes(with_leaves(candidate, leaf), attribute)


def _renumbered(candidate: Candidate, gone: int, rank: int) -> Candidate:
    """Keeps the axes that nodes name pointing at the same data, after one has gone."""

    def moved(axis: int) -> int:
        return axis - (axis > gone) if axis >= 0 else axis + (axis + rank < gone)

    def attribute(name: str, value: Any) -> Any:
        if name not in _AXIS_NAMES:
            return value
        return moved(value) if isinstance(value, int) else tuple(moved(axis) for axis in value if axis % rank != gone)

    model = candidate.model
    naming = {
        name
        for node in model.graph.nodes
        for at, name in enumerate(node.inputs)
        if resolve(node, model)[1].input(at).name in _AXIS_NAMES
    }

    def leaf(name: str, array: Array) -> Array:
        return np.vectorize(moved, [array.dtype])(array) if name in naming else array

    return with_attributes(with_leaves(candidate, leaf), attribute)


def lower_ranks(example: Example, _: Judgement) -> Candidates:
    """Yields the example with ranks nearer to 1, from above and from below."""
    arrays = leaves(example)
    scalars = [name for name, array in arrays.items() if array.ndim == 0]
    for names in [scalars, *([name] for name in scalars)] if scalars else []:
        yield with_leaves(example, lambda name, array, names=names: array.reshape(1) if name in names else array)  # type: ignore[misc]
    for shape in dict.fromkeys(array.shape for array in arrays.values() if array.ndim > 1):
        yield with_leaves(example, lambda _, array, shape=shape: array.ravel() if array.shape == shape else array)  # type: ignore[misc]
    for name, array in arrays.items():
        if array.ndim > 1:
            yield with_leaf(example, name, np.ravel)
            if array.size == 0:
                yield with_leaf(example, name, lambda each: each.reshape(each.size, 1))
    rank = max((array.ndim for array in arrays.values()), default=0)
    for axis in range(rank if rank > 1 else 0):
        aligned = [
            (name, array.ndim - rank + axis) for name, array in arrays.items() if array.ndim >= max(rank - axis, 2)
        ]
        groups = [aligned, [each for each in aligned if arrays[each[0]].ndim == rank], *([each] for each in aligned)]
        groups.append([(name, axis) for name, array in arrays.items() if array.ndim > max(axis, 1)])
        for axes in dict.fromkeys(map(tuple, groups)):
            candidate = along(example, axes, lambda array, at: array.take(0, at) if array.shape[at] else array)
            yield from (candidate, _renumbered(candidate, axis, rank), _without_entry(candidate, rank, axis))
            if axis >= 2:
                yield _without_entry(candidate, rank - 2, axis - 2)
    lists: list[Any] = [array for array in arrays.values() if is_setting(array) and array.ndim]
    lists += [value for node in example.model.graph.nodes for value in node.attributes.values() if type(value) is tuple]
    for count in {len(each) for each in lists if 1 < len(each) <= _SHORT_LIST}:
        for at in range(count):
            yield _without_entry(Candidate(example.model, example.steps), count, at)


def shorter_sequences(example: Example, _: Judgement) -> Candidates:
    for name, feed in example.steps[-1].items():
        for at in range(len(feed) if isinstance(feed, list) and len(feed) > 1 else 0):
            yield Candidate(
                example.model, [{**step, name: step[name][:at] + step[name][at + 1 :]} for step in example.steps]
            )
        if isinstance(feed, list):
            yield with_leaf(example, name, lambda array: resized(array, (1,)))


def smaller_maps(example: Example, _: Judgement) -> Candidates:
    for name, feed in example.steps[-1].items():
        for gone in feed if isinstance(feed, dict) else ():
            smaller = {key: value for key, value in feed.items() if key != gone}
            yield Candidate(example.model, [{**step, name: smaller} for step in example.steps])

"""Edits that make the elements of tensors plainer."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ....engine.example import Example
from ....engine.ir.dtypes import BOOL, FLOAT64, FLOATS, STRING, Array
from ...judging.verdicts import Judgement
from .candidates import Candidate, Candidates, leaves, with_leaf, with_leaves
from .structure import simpler_numbers


def _filled(make: Callable[[Array], Any]) -> Callable[[Array], Array]:
    """Applies a change of numbers to a leaf of any numeric type."""

    def change(array: Array) -> Array:
        if array.dtype == STRING:
            return np.full(array.shape, "a", STRING)
        numbers = (
            array.astype(FLOAT64) if array.dtype in FLOATS else array.astype(np.int8) if array.dtype == BOOL else array
        )
        return np.broadcast_to(make(numbers), array.shape).astype(array.dtype)

    return change


def _setting(positions: slice, number: float) -> Callable[[Array], Array]:
    def make(array: Array) -> Array:
        result = array.copy()
        result.flat[positions] = np.asarray(number).astype(array.dtype)
        return result

    return _filled(make)


_WHOLESALE: tuple[Callable[[Array], Any], ...] = (
    lambda array: 1,
    lambda array: np.arange(array.size).reshape(array.shape) % 7 + 1,
    lambda array: 0,
    lambda array: np.where(np.isfinite(array), array, 1),
    np.abs,
    lambda array: np.where(array == 0, 1, array),
    lambda array: np.where(np.abs(array.astype(FLOAT64)) < 8, array, np.sign(array) * 3),
    lambda array: np.sign(array) * np.ceil(np.abs(array.astype(FLOAT64))),
    lambda array: np.rint(array.astype(FLOAT64) * 2) / 2,
    lambda array: array.astype(FLOAT64) - np.rint(array.astype(FLOAT64).mean()),
)


def plainer_tensors(example: Example, _: Judgement) -> Candidates:
    arrays = leaves(example)
    names = [name for name, array in arrays.items() if array.size] + [k for k in example.steps[-1] if k not in arrays]
    groups = [[name for name in names if name in arrays and arrays[name].dtype in FLOATS]]
    groups += [
        [name for name in names if name in arrays and arrays[name].dtype == each.dtype] for each in arrays.values()
    ]
    for change in map(_filled, _WHOLESALE):
        for group in dict.fromkeys(map(tuple, [*filter(None, groups), *([name] for name in names)])):
            yield _changed(example, group, change)


def _changed(example: Example, names: Collection[str], change: Callable[[Array], Array]) -> Candidate:
    return with_leaves(example, lambda name, array: change(array) if name in names and array.size else array)


def _with_text(at: int, text: str, array: Array) -> Array:
    result = array.copy()
    result.flat[at : at + 1] = text
    return result


def plainer_elements(example: Example, _: Judgement) -> Candidates:
    for name, array in leaves(example).items():
        for at, text in enumerate(array.flat if array.dtype == STRING and array.size <= 64 else ()):
            for plainer in dict.fromkeys(["a", text[: len(text) // 2], text[len(text) // 2 :], text[1:], text[:-1]]):
                yield with_leaf(example, name, partial(_with_text, at, plainer))
        if array.dtype.kind in "Oc":
            continue
        size = array.size // 2
        while size > max(array.size // 32, 1):
            for start in range(0, array.size, size):
                yield with_leaf(example, name, _setting(slice(start, start + size), 1))
            size //= 2
        numbers = (array.astype(FLOAT64) if array.dtype in FLOATS else array.astype(object)).ravel().tolist()
        unusual = [at for at, number in enumerate(numbers) if number != 1] if array.size <= 4096 else []
        for at in unusual if len(unusual) <= 16 else ():
            for number in simpler_numbers(numbers[at]):
                yield with_leaf(example, name, _setting(slice(at, at + 1), number))


def nearby(example: Example) -> Candidates:
    """Yields the example with some elements of the first operand a little further from zero."""

    def nudged(period: int, array: Array) -> Array:
        steps = np.arange(array.size).reshape(array.shape) % period
        return array + np.sign(array) * steps.astype(array.dtype)

    for name, period in product(example.model.graph.nodes[0].inputs[:1], (2, 3)):
        yield with_leaf(example, name, _filled(partial(nudged, period)))


def negative(example: Example) -> Candidates:
    """Yields the example with the signs of the first operand turned."""
    for name, factor in product(example.model.graph.nodes[0].inputs[:1], (1, 7)):
        yield with_leaf(example, name, _filled(partial(np.multiply, np.int8(-factor))))

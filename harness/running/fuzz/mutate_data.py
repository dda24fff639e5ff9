"""Edits that keep a model's operators, attributes, dtypes and settings, and change only its data."""

from collections.abc import Iterator
from random import Random

import numpy as np

from ....engine.errors import InvalidModel, UnsupportedModel
from ....engine.example import Example, complete
from ....engine.ir.dtypes import FLOATS, Array
from ....engine.numerics.mode import values_only
from ....generators.contents import contents
from ....generators.draws import Draws
from ...baseline.feature import LENGTHS
from ...reducing.passes import sizes
from ...reducing.passes.candidates import Candidate, leaves, pruned, with_leaves
from .mutate import Step

_GROUPS_TRIED, _SHORTEST = 3, 16


def _with_length(candidate: Candidate | Example, old: int, new: int) -> Iterator[Candidate]:
    """Changes a length. A shape that names the old one follows, and indices stay within the new one."""
    arrays = leaves(candidate)
    for group in sizes.axis_groups({k: v for k, v in arrays.items() if not sizes.is_setting(v)}, old)[:_GROUPS_TRIED]:
        cut = sizes.along(candidate, group, sizes.stretched(new))

        def followed(_: str, array: Array) -> Array:
            if array.dtype.kind != "i" or array.dtype.itemsize < 4:
                return array
            return np.where(array == old, new, array) if sizes.is_setting(array) else array % max(new, 1)

        yield from (cut, with_leaves(cut, followed))


def shortened(candidate: Candidate, most: int) -> Candidate:
    """Returns it with no input or weight of more elements, as far as the model allows that."""
    candidate = pruned(candidate)
    for name in sorted(leaves(candidate), key=lambda name: -leaves(candidate)[name].size):
        for _ in range(leaves(candidate)[name].ndim):
            if (array := leaves(candidate)[name]).size > most:
                old = max(array.shape)
                shorter = _with_length(candidate, old, max(old * most // array.size, min(old, _SHORTEST)))
                candidate = next(filter(_is_valid, shorter), candidate)
    return candidate


def _is_valid(candidate: Candidate) -> bool:
    try:
        with values_only():
            complete(*candidate)
    except (InvalidModel, UnsupportedModel):
        return False
    return True


def other_length(example: Example, random: Random) -> Iterator[Candidate]:
    data = [array for array in leaves(example).values() if not sizes.is_setting(array)]
    if lengths := sorted({dim for array in data for dim in array.shape if dim}):
        old = random.choice(lengths)
        near = [old - 1, old + 1, 2 * old, old // 2, random.randint(1, 9), random.choice(LENGTHS[:9]) + 1]
        yield from _with_length(example, old, max(random.choice(near), 1))


def other_data(example: Example, random: Random) -> Iterator[Candidate]:
    """Changes the data. A single constant, such as an epsilon or an exponent, is structure and stays."""
    fed, draws = example.steps[0], Draws(random.randrange)

    def changed(name: str, array: Array) -> Array:
        if sizes.is_setting(array) or (name not in fed and (array.size == 1 or random.random() < 0.7)):
            return array
        if array.dtype in FLOATS or array.dtype.itemsize == 1:
            return contents(draws, array.dtype, array.shape)
        return draws.rng().permutation(array.reshape(-1)).reshape(array.shape)

    yield with_leaves(example, changed)


SAME_MODEL: tuple[Step, ...] = (other_data, other_length)

"""Tensor contents. A generator names what it needs; one of the value classes that meet the need fills the tensor."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import ml_dtypes
import numpy as np
from numpy.random import Generator

from ..engine.ir.dtypes import BOOL, FLOAT64, FLOATS, INT64, INTEGERS, STRING, Array, DType, limits
from .draws import Draws

Need: TypeAlias = Literal["any", "finite", "moderate", "positive", "nonzero", "unit", "large"]
"""moderate: within about ±8. positive and nonzero: finite, and clear of zero. unit: within ±1.
large: of any magnitude, up to the type's limits."""

Filler: TypeAlias = Callable[[Generator, int, DType], Array]


def _whole(rng: Generator, size: int, dtype: DType) -> Array:
    return rng.integers(-4, 5, size)


def _normal(rng: Generator, size: int, dtype: DType) -> Array:
    return rng.standard_normal(size) * (1.0 if dtype in FLOATS else 3.0)


def _positive(rng: Generator, size: int, dtype: DType) -> Array:
    return rng.uniform(0.25, 4, size) if dtype in FLOATS else rng.integers(1, 8, size)


def _negative(rng: Generator, size: int, dtype: DType) -> Array:
    return -_positive(rng, size, dtype)


def _either_sign(rng: Generator, size: int, dtype: DType) -> Array:
    return _positive(rng, size, dtype) * rng.choice([-1, 1], size)


def _unit(rng: Generator, size: int, dtype: DType) -> Array:
    return rng.uniform(-1, 1, size) if dtype in FLOATS else rng.integers(-1, 2, size)


def _quarters(rng: Generator, size: int, dtype: DType) -> Array:
    """Ties for rounding, and repeats for whatever sorts or compares."""
    return rng.integers(-14, 15, size) / (4 if dtype in FLOATS else 1)


def _spread(rng: Generator, size: int, dtype: DType) -> Array:
    return rng.standard_normal(size) * 40


def _offset(rng: Generator, size: int, dtype: DType) -> Array:
    """A mean that dwarfs the spread."""
    digits = ml_dtypes.finfo(dtype).nmant if dtype in FLOATS else 10
    return rng.standard_normal(size) + rng.choice([-1, 1]) * 2.0 ** (digits * rng.uniform(0.35, 0.6))


def _any_magnitude(rng: Generator, size: int, dtype: DType) -> Array:
    if dtype in FLOATS:
        reach = min(np.log2(float(ml_dtypes.finfo(dtype).max)) - 1, 66)
        return rng.choice([-1, 1], size) * 2.0 ** rng.uniform(-reach / 2, reach, size)
    low, high = limits(dtype)
    wide = np.uint64 if low == 0 else np.int64
    return rng.integers(low, high, size, wide, endpoint=True) >> rng.integers(0, high.bit_length(), size).astype(wide)


def _edges(rng: Generator, size: int, dtype: DType) -> Array:
    if dtype in FLOATS:
        info = ml_dtypes.finfo(dtype)
        ends = [0.0, 1.0, np.inf, np.nan, float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)]
        edges = rng.choice([*ends, 0.0, np.inf], size) * rng.choice([-1, 1], size)
        return np.where(rng.random(size) < 0.5, edges, rng.standard_normal(size))
    low, high = limits(dtype)
    # Past 2^24 and 2^53, a detour through float32 or float64 shows.
    beyond = [sign * (2**bits + step) for bits in (24, 31, 32, 53) for step in (1, 3) for sign in (1, -1)]
    pool = [value for value in (low, low + 1, high - 1, high, -1, 0, 1, 2, *beyond) if low <= value <= high]
    return rng.choice(np.array(pool, np.uint64 if low == 0 else np.int64), size)


_MODERATE = (_whole, _normal, _normal, _normal, _positive, _negative, _quarters, _unit)
_FINITE = (*_MODERATE, _spread, _offset)
_CLASSES: dict[Need, tuple[Filler, ...]] = {
    "any": (*_FINITE, _any_magnitude, _edges),
    "finite": _FINITE,
    "moderate": _MODERATE,
    "positive": (_positive,),
    "nonzero": (_either_sign, _either_sign, _positive, _negative),
    "unit": (_unit,),
    "large": (_any_magnitude, _edges),
}
_TELLING = (_edges, _any_magnitude, _quarters, _offset, _spread, _whole)
"""The classes that go wrong where usual values do not."""

TEXTS = ("a", "b", "", "two words", "é", "A", "日本語", "🙂", " ", "longer than a short string's buffer")


def contents(draws: Draws, dtype: DType, shape: tuple[int, ...], need: Need = "any", turn: int | None = None) -> Array:
    """Over successive turns, it goes through the telling classes that meet the need."""
    size = math.prod(shape)
    if size == 0:
        return np.zeros(shape, dtype)
    if dtype == BOOL:
        return (draws.rng().random(size) < draws.choice((0.5, 0.5, 0.15, 0.85))).reshape(shape)
    if dtype == STRING:
        return draws.rng().choice(TEXTS, size).astype(object).reshape(shape)
    telling = [] if turn is None else [each for each in _TELLING if each in _CLASSES[need]]
    fill = telling[turn % len(telling)] if telling and turn is not None else draws.choice(_CLASSES[need])
    values = fill(draws.rng(), size, dtype)
    return fitted(values, dtype).reshape(shape)


def fitted(values: Array, dtype: DType) -> Array:
    """Numbers as the nearest that the dtype holds; negative ones are mirrored for an unsigned type."""
    with np.errstate(all="ignore"):
        if dtype in INTEGERS:
            low, high = limits(dtype)
            values = np.rint(values).astype(np.int64) if values.dtype.kind == "f" else values
            values = np.abs(values) if low == 0 else values
            if dtype.itemsize < 8:
                values = np.clip(values, low, high)
        elif dtype in FLOATS and dtype.itemsize == 1:
            info = ml_dtypes.finfo(dtype)
            values = np.clip(values if float(info.min) < 0 else np.abs(values), float(info.min), float(info.max))
        return np.asarray(values).astype(dtype)


def meets(values: Array, need: Need) -> bool:
    """Whether a tensor that exists already will do."""
    if need in ("any", "large") or values.dtype in (BOOL, STRING):
        return True
    size = np.abs(values.astype(np.float64))
    if need in ("positive", "nonzero"):
        return bool(np.all((size > 1e-3) & (size < 1e4)) and (need == "nonzero" or np.all(values > 0)))
    return bool(np.all(size <= {"finite": 1e30, "moderate": 32, "unit": 1}[need]))


def other_constant(draws: Draws, array: Array) -> Array:
    """Slightly or plainly off, throughout or in one element."""
    if not array.size or array.dtype not in FLOATS | INTEGERS:
        return np.asarray(~array) if array.dtype == BOOL else array
    one = np.arange(array.size).reshape(array.shape) == draws.integer(0, array.size - 1)
    if array.dtype in INTEGERS:
        whole = array.astype(INT64)
        return fitted(
            np.where(one, draws.choice((whole + 1, whole - 1, whole + 1, whole - 1, ~whole)), whole), array.dtype
        )
    value = array.astype(FLOAT64)
    with np.errstate(all="ignore"):
        other = draws.choice(
            (2 * value, value + 1, -value, value * 1.001, value + 1e-3, value + 1e-6, np.ones_like(value))
        )
    return fitted(np.where(one | draws.chance(), other, value), array.dtype)

"""How many roundings of a long sum can err the same way.

An addition errs by at most eps / 2 of the sum of magnitudes: one *step*. n additions reach n steps only if they all err
alike. The error of adding a term is what it leaves over on the grid of the running sum, so it depends on that term and
hardly on the order. Unlike terms err independently, and add up to about sqrt(n) steps. Each function here looks for the
ways in which terms are alike, and none ever exceeds the n steps that hold for any data.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir.dtypes import FLOATS, INT64, Array, DType, accumulator, precision
from .mode import skips_radii

SHORT = 128
"""Up to here the worst case is as good as a closer look."""
_DEVIATIONS = 3.0
"""Times sqrt(n) steps. Independent errors deviate by at most 0.58 sqrt(n), and by 0.33 if the sum grows steadily."""
_FINEST = 2.0**-32
"""Keeps a line's number and a bin within one integer."""


def _lines(terms: Array, axes: Sequence[int]) -> tuple[Array, list[int]]:
    """A matrix with a row for each sum, in units of its largest term's binade, and the shape of the sums."""
    axes = [axis % terms.ndim for axis in axes]
    shape = [1 if axis in axes else dim for axis, dim in enumerate(terms.shape)]
    lines = np.moveaxis(terms, axes, range(-len(axes), 0)).reshape(math.prod(shape), -1)
    lines = np.where(np.isfinite(lines), lines, 0.0)
    return np.ldexp(lines, -np.frexp(np.abs(lines).max(1, keepdims=True))[1]), shape


def _crowding(sizes: Array, grid: Array) -> Array:
    """The number of pairs of terms that the grid cannot tell apart, less those that a smooth spread accounts for."""
    stride = 4 * int(1 / _FINEST)
    keys = (sizes / grid).astype(INT64) + np.arange(len(sizes))[:, None] * stride
    bins, counts = np.unique(keys[sizes > 0], return_counts=True)
    beside = np.append(np.where(np.diff(bins) == 1, counts[1:], 0), 0)[: counts.size]
    return np.bincount(bins // stride, counts * (counts - beside), len(sizes))


def _drift(lines: Array, grid: Array) -> Array:
    """What the terms of either sign leave over on the grid, in all. It is large for 0.1, 1.1, 2.1 and so on."""
    rest = lines - np.rint(lines / grid) * grid
    upward = np.where(lines > 0, rest, 0.0).sum(1)
    return np.asarray(np.abs(upward) + np.abs(rest.sum(1) - upward))


def _evenly_spaced(lines: Array, grid: Array) -> Array:
    """The terms that continue a ramp. If its slope is near a multiple of the grid, long stretches err alike."""
    return np.asarray(((np.abs(np.diff(lines, 2)) <= grid) & (lines[:, 2:] != 0)).sum(1))


def _alike(lines: Array, eps: float) -> Array:
    sizes = np.abs(lines)
    size = np.maximum(sizes.sum(1, keepdims=True), 0.5)
    coarsest = np.ldexp(eps, np.frexp(size)[1] - 1)
    drift = np.max([_drift(lines, coarsest / finer) for finer in (1, 2, 4)], 0) / (size[:, 0] * eps / 2)
    pairs = np.maximum(_crowding(sizes, size * max(eps, _FINEST)), np.count_nonzero(sizes, 1))
    return np.asarray(_DEVIATIONS * np.sqrt(pairs) + drift + _evenly_spaced(lines, coarsest))


def _faint(lines: Array, eps: float) -> Array:
    """By Cauchy and Schwarz, a product that the running sum may swallow has one of these for a factor."""
    squares = lines * lines
    return np.asarray(((lines != 0) & (squares < squares.sum(1, keepdims=True) * (2 * eps))).sum(1))


def steps(terms: Array, axes: Sequence[int], dtype: DType) -> Any:
    """Of the sums along `axes`, which it keeps with length 1."""
    count = math.prod(terms.shape[axis] for axis in axes)
    if count <= SHORT or not terms.size or dtype not in FLOATS or skips_radii():
        return count
    lines, shape = _lines(terms, axes)
    return np.minimum(_alike(lines, precision(accumulator(dtype)).eps) + 8, count).reshape(shape)


def product_steps(a: Array, b: Array, dtype: DType) -> Any:
    """Of the sums in a @ b, for operands of rank 2 or more. Products are alike only if both factors are."""
    count = a.shape[-1]
    if count <= SHORT or not a.size or not b.size or dtype not in FLOATS or skips_radii():
        return count
    eps = precision(accumulator(dtype)).eps
    operands = sorted([_lines(a, [-1]), _lines(b, [-2])], key=lambda operand: operand[0].size)
    alike: Any = np.inf
    for lines, shape in operands:
        # The larger operand need not be sorted if the smaller one is varied enough.
        if np.max(alike) > 2 * _DEVIATIONS * math.sqrt(count):
            alike = np.minimum(alike, _alike(lines, eps).reshape(shape))
    return np.minimum(alike + sum(_faint(lines, eps).reshape(shape) for lines, shape in operands) + 8, count)

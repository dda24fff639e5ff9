"""Random operators. The value of each is one sample; a result is judged by its range and its distribution."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import check_rank, check_shape
from ..ir.dims import Shape, fresh
from ..ir.dtypes import BOOL, FLOAT32, FLOAT64, Array, DType, from_code, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.answers import OneOf, Pointing
from ..numerics.samples import Expectation, Sampled
from ..numerics.tensor import Tensor
from ..registry import operator

_DEVIATIONS = 9.5
"""Even among 2^28 normal numbers, one lies further out with a chance below 10^-12."""
_QUANTILES = (2**-10, 2**-7, *(step / 32 for step in range(1, 32)), 1 - 2**-7, 1 - 2**-10)
_ROWS_COUNTED, _CLASSES_COUNTED = 64, 32


def _random(*settings: float) -> np.random.Generator:
    return np.random.default_rng([0, *np.array(settings, FLOAT64).view(np.uint64).tolist()])


def _slices(size: int) -> Iterator[tuple[int, int]]:
    """The whole and its quarters, so that a fault in one thread's share or in the tail does not average out."""
    yield from dict.fromkeys([(0, size), *pairwise(size * part // 4 for part in range(5))])


def _continuous(
    sample: Array,
    dtype: DType,
    low: float,
    high: float,
    quantile: Callable[[float], float],
    cdf: Callable[[float], float],
) -> Tensor:
    """A generator may draw in the result's own type, and then scale and shift it."""
    eps, underflow, largest = precision(dtype)
    slack = 2 * eps * (abs(low) + abs(high)) + underflow
    if not max(abs(low), abs(high), high - low) + slack < largest:
        return Tensor(sample, dtype, np.inf)
    points = [quantile(share) for share in _QUANTILES] if high > low else []
    expectations = [
        Expectation(start, stop, point, (stop - start) * cdf(point - slack), (stop - start) * cdf(point + slack))
        for start, stop in _slices(sample.size)
        for point in points
    ]
    within = OneOf(np.ones(sample.shape, bool), (Tensor((low + high) / 2, dtype, (high - low) / 2 + slack),))
    return Tensor(sample, dtype).limited_to(Sampled.of(within, expectations))


def _uniform(shape: Sequence[int], dtype: DType, low: float, high: float) -> Tensor:
    if not low <= high or not np.isfinite([low, high]).all():
        raise Undefined(f"there is no uniform distribution from {low} to {high}")
    sample = np.asarray(_random(low, high).uniform(low, high, shape))
    width = high - low
    return _continuous(sample, dtype, low, high, lambda p: low + p * width, lambda x: min(max((x - low) / width, 0), 1))


def _normal(shape: Sequence[int], dtype: DType, mean: float, scale: float) -> Tensor:
    if not scale > 0 or not np.isfinite([mean, scale]).all():
        raise Undefined(f"there is no normal distribution with the mean {mean} and the deviation {scale}")
    sample, reach, law = (
        np.asarray(_random(mean, scale).normal(mean, scale, shape)),
        _DEVIATIONS * scale,
        NormalDist(mean, scale),
    )
    return _continuous(sample, dtype, mean - reach, mean + reach, law.inv_cdf, law.cdf)


def random_type(*, shape: Sequence[int], dtype: int) -> TensorType:
    require(all(dim >= 0 for dim in shape), f"shape {list(shape)} holds a negative dim")
    return TensorType(from_code(dtype), tuple(shape))


def random_like_type(x: TensorType, *, dtype: int | None) -> TensorType:
    return TensorType(x.dtype if dtype is None else from_code(dtype), x.dims)


def _dtype(x: Tensor, code: int | None) -> DType:
    return x.dtype if code is None else from_code(code)


@operator("RandomUniform", random_type)
def random_uniform(*, shape: Sequence[int], dtype: int, low: float, high: float) -> Tensor:
    return _uniform(shape, from_code(dtype), low, high)


@operator("RandomUniformLike", random_like_type)
def random_uniform_like(x: Tensor, *, dtype: int | None, low: float, high: float) -> Tensor:
    return _uniform(x.shape, _dtype(x, dtype), low, high)


@operator("RandomNormal", random_type)
def random_normal(*, shape: Sequence[int], dtype: int, mean: float, scale: float) -> Tensor:
    return _normal(shape, from_code(dtype), mean, scale)


@operator("RandomNormalLike", random_like_type)
def random_normal_like(x: Tensor, *, dtype: int | None, mean: float, scale: float) -> Tensor:
    return _normal(x.shape, _dtype(x, dtype), mean, scale)


def _zeros(least: Array, most: Array) -> list[Expectation]:
    """From the least and the greatest chance of each element to be zero."""
    low, high = (np.clip(np.nan_to_num(each, nan=end), 0, 1).reshape(-1) for each, end in ((least, 0), (most, 1)))
    return [Expectation(a, b, 0.0, low[a:b].sum(), high[a:b].sum(), by_size=True) for a, b in _slices(low.size)]


def _coins(sample: Array, dtype: DType, chance: Array, doubt: Array) -> Tensor:
    """Each element is 1 with this chance, and otherwise 0."""
    allowed = (Tensor(chance - doubt >= 1, dtype), Tensor(~(chance + doubt <= 0), dtype))
    expectations = _zeros(1 - chance - doubt, 1 - chance + doubt)
    return Tensor(sample, dtype).limited_to(Sampled.of(OneOf(np.ones(sample.shape, bool), allowed), expectations))


@operator("Bernoulli", random_like_type)
def bernoulli(x: Tensor, *, dtype: int | None) -> Tensor:
    if not np.all((x.value - x.radii >= 0) & (x.value + x.radii <= 1)):
        raise Undefined("a probability may lie outside [0, 1]")
    # The function body compares with a uniform number of the input's type. That is 0 or 1 too often to ignore.
    doubt = x.radii + np.where((x.value > 0) & (x.value < 1) | (x.dtype != FLOAT64), precision(x.dtype).eps, 0.0)
    return _coins(np.asarray(_random().random(x.shape) < x.value), _dtype(x, dtype), x.value, doubt)


def multinomial_type(x: TensorType, *, dtype: int, sample_size: int) -> TensorType:
    require(sample_size >= 0, f"sample_size {sample_size} is negative")
    if x.dims is not None:
        check_rank(x, [2], "input")
    return TensorType(from_code(dtype), (x.dims[0] if x.dims else fresh(), sample_size))


@operator("Multinomial", multinomial_type)
def multinomial(x: Tensor, *, dtype: int, sample_size: int) -> Tensor:
    chances, (rows, classes) = bounds.softmax(x, 1), x.shape
    if not classes or not np.isfinite(chances.radii).all():
        raise Undefined("a row of logits may describe no distribution")
    below, doubt = chances.value.cumsum(1), chances.radii.cumsum(1) + precision(x.dtype).eps * np.arange(1, classes + 1)
    draws = _random().random((rows, sample_size))
    sample = np.array([np.searchsorted(row, each * row[-1], "right") for row, each in zip(below, draws)], np.int64)
    expectations = [
        Expectation(
            row * sample_size,
            (row + 1) * sample_size,
            at,
            *(sample_size * (below[row, at] + sign * doubt[row, at]) for sign in (-1, 1)),
        )
        for row in range(0, rows, max(rows // _ROWS_COUNTED, 1))
        for at in range(0, classes, max(classes // _CLASSES_COUNTED, 1))
    ]
    possible = np.where(x.value > -np.inf, np.arange(classes), -1)[:, None]
    each = Pointing(np.ones(draws.shape, bool), np.broadcast_to(possible, (*draws.shape, classes)))
    return Tensor(sample.reshape(draws.shape), from_code(dtype)).limited_to(Sampled.of(each, expectations))


def old_dropout_shape(x: TensorType, *, ratio: float) -> list[Shape]:
    require(0 <= ratio < 1, f"ratio is {ratio}, but must lie in [0, 1)")
    return [x.shape, x.shape]


@operator("Dropout", old_dropout_shape, since=7)
def old_dropout(x: Tensor, *, version: int) -> list[Tensor]:
    """Before opset 12, nothing says what the mask holds at inference."""
    return [x, Tensor(np.ones(x.shape), BOOL if version >= 10 else x.dtype, np.inf)]


def dropout_shape(x: TensorType, ratio: TensorType | None = None, training: TensorType | None = None) -> list[Shape]:
    check_shape(ratio, (), "ratio")
    check_shape(training, (), "training_mode")
    return [x.shape, x.shape]


@operator("Dropout", dropout_shape, since=12)
def dropout(x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None) -> list[Tensor]:
    share = 0.5 if ratio is None else float(ratio.exactly())
    if not 0 <= share < 1:
        raise Undefined(f"ratio is {share}, but must lie in [0, 1)")
    if training is None or not training.exactly() or not share:
        return [x, Tensor(np.ones(x.shape), BOOL)]
    # The ratio may pass through the data's type, and the scale be computed in its own.
    eps = max(precision(each).eps for each in (x.dtype, FLOAT32, *([ratio.dtype] if ratio else [])))
    kept, scaled = np.asarray(_random(share).random(x.shape) >= share), bounds.div(x, Tensor(1 - share, x.dtype, eps))
    is_judged = np.isfinite(scaled.value) & (scaled.radii < np.inf)
    may_vanish = ~is_judged | ~(np.abs(scaled.value) > scaled.radii)
    zeros = _zeros(np.where(is_judged, share - eps, 0.0), np.where(may_vanish, 1.0, share + eps))
    each = OneOf(np.asarray(is_judged), (Tensor(0, x.dtype), scaled))
    y = Tensor(np.where(kept, scaled.value, 0.0), x.dtype, np.inf).limited_to(Sampled.of(each, zeros))
    return [y, _coins(kept, BOOL, np.full(x.shape, 1 - share), np.full((), eps))]


note("RandomUniform RandomUniformLike RandomNormal RandomNormalLike Bernoulli Multinomial", is_random=True)
note("RandomUniform RandomUniformLike", kin="uniform")
note("RandomNormal RandomNormalLike", kin="normal")

"""Reading an image between its pixels, at coordinates that an implementation knows only to its own precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ..errors import Undefined
from ..inference.sliding import OUTSIDE, with_outside
from ..ir.dtypes import FLOAT32, FLOAT64, FLOATS, INT64, INTEGERS, Array, DType, accumulator, limits, precision
from . import bounds
from .tensor import Tensor

_FARTHEST = 2.0**40


class Coordinates(NamedTuple):
    value: Array
    """In pixels."""
    error: Any
    eps: float
    """Of the arithmetic that turns a coordinate into weights."""

    def usable(self) -> tuple[Array, Array, Array]:
        """Value and error, zeroed where the coordinate is too uncertain to name its pixels, and a mask of those."""
        lost = ~((self.error < 0.5) & (np.abs(self.value) < _FARTHEST))
        return np.where(lost, 0.0, self.value), np.where(lost, 0.0, self.error), lost

    def clipped(self, low: float, high: float) -> Coordinates:
        return self._replace(value=np.where(np.isfinite(self.value), np.clip(self.value, low, high), np.nan))


class Filter(NamedTuple):
    weight: Callable[[Array], Array]
    """Of a distance."""
    support: int
    slope: float
    """The steepest."""
    ulps: float
    """The absolute error of a weight, in ULP of 1."""


LINEAR = Filter(lambda distance: np.maximum(1 - distance, 0.0), 1, 1.0, 1.0)


def cubic(a: float) -> Filter:
    """Keys' cubic convolution kernel."""

    def weight(d: Array) -> Array:
        return np.where(d <= 1, (d - 1) * ((a + 2) * d * d - d - 1), np.where(d < 2, a * (d - 1) * (d - 2) ** 2, 0.0))

    # Spelled as a polynomial in the distance, the outer lobe is a difference of terms as large as 16a.
    return Filter(weight, 2, 1.5 + abs(a), 2 + 12 * abs(a))


class Taps(NamedTuple):
    """What each coordinate reads along one axis. The last axis of `pixel`, `weight` and `slack` runs over the taps."""

    pixel: Array
    lost: Array
    """Where the result is open."""
    weight: Array | None = None
    """None for a nearest pixel. The first tap is then that pixel, and the others would be as right."""
    slack: Any = 0.0
    """How far a weight may be off."""

    def padded(self, length: int, mode: str) -> Taps:
        """Pads with "zeros" or the "border", or mirrors about the outer pixels' "centres" or "edges"."""
        index = self.pixel
        if mode == "zeros":
            index = np.where((index >= 0) & (index < length), index, OUTSIDE)
        elif mode == "border":
            index = np.clip(index, 0, length - 1)
        else:
            period = max(2 * length - 2, 1) if mode == "centres" else 2 * length
            index = np.minimum(index % period, period - (mode == "edges") - index % period)
        return self._replace(pixel=index)

    def normalized(self, kept: Any = True) -> Taps:
        """With the weights of the `kept` taps alone, scaled to a sum of 1."""
        assert self.weight is not None
        weight, slack = self.weight * kept, self.slack * kept
        whole, doubt = weight.sum(-1, keepdims=True), slack.sum(-1, keepdims=True)
        vanishes = ~(np.abs(whole) > 2 * doubt)
        weight = np.where(vanishes, 0.0, weight / whole)
        slack = np.where(vanishes, 0.0, (slack + np.abs(weight) * doubt) / (np.abs(whole) - doubt))
        return Taps(self.pixel, self.lost | vanishes[..., 0], weight, slack)


def interpolating(at: Coordinates, filter_: Filter, stretch: float = 1.0) -> Taps:
    value, error, lost = at.usable()
    reach = ceil(filter_.support * stretch)
    index = np.rint(value).astype(INT64)[..., None] + np.arange(-reach, reach + 1)
    distance, doubt = np.abs(index - value[..., None]) / stretch, error[..., None] / stretch
    if stretch != 1:
        doubt = doubt + distance * (2 * at.eps)
    slack = np.where(distance <= filter_.support + doubt, filter_.slope * doubt + filter_.ulps * at.eps, 0.0)
    return Taps(index, lost, filter_.weight(distance), slack)


def nearest(at: Coordinates, rounding: Callable[[Array], Array], other: Callable[[Array], Array] | None = None) -> Taps:
    """`other` is a second way of rounding that would be as right."""
    value, error, lost = at.usable()
    ways = (rounding,) if other is None else (rounding, other)
    ends = [way(end) for way in ways for end in (value - error, value + error)]
    return Taps(np.stack([rounding(value), *ends], -1).astype(INT64), lost)


def as_float(x: Tensor) -> Tensor:
    """The tensor in the type in which it may be interpolated."""
    if x.dtype in FLOATS:
        return x
    if x.dtype not in INTEGERS:
        raise Undefined(f"{x.dtype} cannot be interpolated")
    return bounds.rounded(x.value.astype(FLOAT64), x.radii, FLOAT32, 0.5)


def from_float(y: Tensor, dtype: DType) -> Tensor:
    """Undoes `as_float`. An integer may be rounded or truncated, and is open where it leaves the type's range."""
    if dtype in FLOATS:
        return y
    low, high = limits(dtype)
    # Less than a whole step beyond the range, truncating and saturating both land on its end.
    fits = (y.value - y.radii > low - 0.5) & (y.value + y.radii < high + 0.5) & (np.abs(y.value) < 2.0**62)
    return Tensor(np.rint(np.where(fits, y.value, 0.0)), dtype, np.where(fits, np.floor(y.radii + 1.5), np.inf))


def blend(read: Tensor, taps: Taps, storage: DType | None = None) -> Tensor:
    """Combines the pixels that the taps have read, which lie along the last axis.

    Weights and result may be rounded to `storage`, by default the pixels' type.
    """
    if taps.weight is None:
        differ = ((read.value != read.value[..., :1]) & (taps.pixel != taps.pixel[..., :1])).any(-1)
        radius = None if read.radius is None else read.radius.max(-1)
        return Tensor(read.value[..., 0], read.dtype, radius).opened(differ | taps.lost)
    wide, eps = precision(accumulator(read.dtype)), precision(storage or read.dtype).eps
    finite = np.isfinite(read.value)
    pixels = np.where(finite, read.value, 0.0)
    size, weight = np.abs(pixels), np.abs(taps.weight)
    # Written as a + t*(b - a), a pixel's error does not shrink with its weight.
    slack = taps.slack + (taps.slack > 0) * (eps / 2) + weight * (eps + read.shape[-1] * wide.eps / 2)
    radius = (slack * size + (weight + slack) * read.radii).sum(-1) + read.shape[-1] * wide.underflow
    # A weight of zero may or may not be multiplied with an infinity beside the coordinate.
    unsettled = taps.lost | ~finite.all(-1) | (size.sum(-1) > precision(read.dtype).largest)
    return bounds.rounded((taps.weight * pixels).sum(-1), np.where(unsettled, np.inf, radius), read.dtype, 0.0)


def sample(x: Tensor, axes: Sequence[Taps]) -> Tensor:
    """From [batch, channels, *lengths] to [batch, channels, points], by each axis' [batch, points, taps]."""
    flat = np.zeros(axes[0].pixel.shape[:2], INT64)
    spread: list[Taps] = []
    for taps, length in zip(axes, x.shape[2:]):
        # Each axis adds one dim of taps; those of the earlier axes stand before it.
        widen = (slice(None), None, slice(None), *[None] * len(spread))
        index, outer = taps.pixel[widen][:, 0], flat[..., None]
        flat = np.where((outer == OUTSIDE) | (index == OUTSIDE), OUTSIDE, outer * length + index)
        spread.append(Taps(*(part[widen] if isinstance(part, np.ndarray) else part for part in taps)))  # type: ignore[arg-type]
    batch = np.arange(x.shape[0]).reshape(-1, *[1] * (flat.ndim - 1))
    read = with_outside(x).moved(lambda array: np.moveaxis(array[batch, :, flat], -1, 1))
    for taps in reversed(spread):
        read = blend(read, taps)
    return read

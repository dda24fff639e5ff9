"""Fourier transforms, window functions and the mel filter bank."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_flags, check_rank, differ, entries, normal_axis, with_dim
from ..ir.dims import Dim, Shape, at_most, fresh
from ..ir.dtypes import FLOAT32, FLOATS, Array, DType, accumulator, from_code, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds, summation
from ..numerics.tensor import Tensor
from ..registry import operator

_PLAIN_LENGTH = 256
"""Angles that are not reduced lose a bit each time the length doubles. That is admitted up to here."""


def _count(operand: TensorType, what: str, least: int = 1) -> Dim:
    """The value of a scalar input that counts something."""
    if operand.dims is None:
        return fresh()
    check_rank(operand, [0], what)
    [value] = entries(operand, signed=False)
    require(not at_most(value, least - 1), f"{what} is {value}, but must be at least {least}")
    return value


def _check_parts(x: TensorType, allowed: Sequence[int]) -> None:
    fits = not all(differ(x.shape[-1], parts) for parts in allowed)
    require(fits, f"the last dim is {x.shape[-1]}, but must be {' or '.join(map(str, allowed))} here")


def dft_shape(
    x: TensorType,
    length: TensorType | None = None,
    axis: TensorType | int | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Shape:
    check_flags(inverse=inverse, onesided=onesided)
    require(x.rank >= 2, f"the input has rank {x.rank}, but needs a signal dim and a dim of real and imaginary parts")
    _check_parts(x, [1 + inverse] if onesided else [1, 2])
    real = onesided and inverse
    size = None if length is None else _count(length, "dft_length")
    chosen: Dim = -2 if axis is None else axis if isinstance(axis, int) else fresh()
    if isinstance(axis, TensorType):
        check_rank(axis, [0], "axis")
        [chosen] = entries(axis)
    if not isinstance(chosen, int):
        kept = length is None and not onesided
        return (*(dim if kept else fresh() for dim in x.shape[:-1]), 1 if real else 2)
    chosen = normal_axis(chosen, x.rank)
    require(chosen < x.rank - 1, "the axis of real and imaginary parts cannot be transformed")
    if size is None:
        size = 2 * (x.shape[chosen] - 1) if real else x.shape[chosen]
        require(not at_most(size, 0), f"the transform would have length {size}")
    return (*with_dim(x.shape[:-1], chosen, size // 2 + 1 if onesided and not inverse else size), 1 if real else 2)


def _transform(x: Tensor, length: int, axis: int, inverse: int, onesided: int) -> Tensor:
    """Along an axis of a tensor whose last axis holds real and imaginary parts."""
    used = x[(slice(None),) * axis + (slice(length // 2 + 1 if inverse and onesided else length),)]
    finite = np.isfinite(used.value)
    parts = np.where(finite, used.value, 0.0)
    signal = parts @ np.array([1, 1j])[: x.shape[-1]]
    if signal.shape[axis] == 0:
        signal = signal.sum(axis, keepdims=True)
    if onesided:
        result = np.fft.irfft(signal, length, axis) if inverse else np.fft.rfft(signal.real, length, axis)
    else:
        result = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
    value = np.stack([result.real] if inverse and onesided else [result.real, result.imag], -1)
    size, radius = (
        each.sum((axis, -1), keepdims=True) * (1 + inverse * onesided) for each in (np.abs(parts), used.radii)
    )
    wide = precision(accumulator(x.dtype))
    energy = np.hypot.reduce(np.hypot.reduce(parts, axis, keepdims=True, initial=0.0), -1, keepdims=True, initial=0.0)
    # A plain sum rounds angles of up to 2*pi*length, each in its own way.
    angles = energy * (1 + inverse * onesided) * 8 * min(length, _PLAIN_LENGTH)
    own = np.minimum(size * summation.steps(parts, (axis, -1), x.dtype) / 2 + angles, size * 4 * length)
    # Twiddle factors may be stored in the input's type.
    radius = radius + (own + 16 * size) * wide.eps + size * precision(x.dtype).eps + 4 * length * wide.underflow
    # Which butterflies an infinity passes through depends on the algorithm, as do the sizes of a convolution's terms.
    unsettled = ~finite.all((axis, -1), keepdims=True) | (size * 16 * length > wide.largest)
    return bounds.rounded(value, np.where(unsettled, np.inf, radius / (length if inverse else 1)), x.dtype)


@operator("DFT", dft_shape, since=17)
def dft(
    x: Tensor, length: Tensor | None = None, axis: Tensor | int | None = None, *, inverse: int, onesided: int
) -> Tensor:
    chosen = (axis.exactly().item() if isinstance(axis, Tensor) else -2 if axis is None else axis) % x.rank
    default = 2 * (x.shape[chosen] - 1) if inverse and onesided else x.shape[chosen]
    return _transform(x, default if length is None else length.exactly().item(), chosen, inverse, onesided)


def stft_shape(
    signal: TensorType,
    step: TensorType,
    window: TensorType | None = None,
    length: TensorType | None = None,
    *,
    onesided: int,
) -> Shape:
    check_flags(onesided=onesided)
    check_rank(signal, [3], "the signal")
    _check_parts(signal, [1] if onesided else [1, 2])
    size = signal.shape[1] if length is None else _count(length, "frame_length")
    if window is not None:
        check_rank(window, [1], "the window")
        size = window.shape[0] if length is None else agree(window.shape[0], size, "the window and frame_length")
    fits = not at_most(size, 0) and not at_most(signal.shape[1] + 1, size)
    require(fits, f"a frame of {size} does not fit a signal of {signal.shape[1]}")
    frames = (signal.shape[1] - size) // _count(step, "frame_step") + 1
    return (signal.shape[0], frames, size // 2 + 1 if onesided else size, 2)


@operator("STFT", stft_shape, since=17)
def stft(
    signal: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None, *, onesided: int
) -> Tensor:
    size = length.exactly().item() if length is not None else signal.shape[1] if window is None else window.size
    starts = np.array(range(0, signal.shape[1] - size + 1, step.exactly().item()))
    frames = signal[:, starts[:, None] + np.arange(size)]
    if window is not None:
        if window.size != size or not size:
            raise Undefined(f"a window of {window.size} does not fit a frame of {size}")
        frames = bounds.mul(frames, window.reshape(size, 1))
    return _transform(frames, size, 2, 0, onesided)


def _stored(value: Array, radius: Any, dtype: DType) -> Tensor:
    """Numbers that were computed in float32, cast to any numeric type."""
    if dtype in FLOATS:
        return bounds.rounded(value, radius, dtype)
    low, high = limits(dtype)
    ends = np.trunc(value - radius), np.trunc(value + radius)
    fits = (ends[0] >= low) & (ends[1] < high)
    return Tensor(np.trunc(np.where(fits, value, 0.0)), dtype, np.where(fits, ends[1] - ends[0], np.inf))


def window_shape(size: TensorType, *, periodic: int, output_datatype: int) -> TensorType:
    check_flags(periodic=periodic)
    return TensorType(from_code(output_datatype), (_count(size, "size"),))


def _cosine_sum(terms: Sequence[float], size: Tensor, periodic: int, code: int) -> Tensor:
    """The defining functions compute in float32 whatever the output's type, and divide 0 by 0 for a lone point."""
    length = size.exactly().item()
    period = length if periodic else length - 1
    angles = 2 * np.pi * np.arange(length) / max(period, 1)
    value = np.cos(np.outer(angles, np.arange(len(terms)))) @ np.array(terms)
    ulps = sum(abs(term) * (4 + 12 * order) for order, term in enumerate(terms))
    return _stored(value, ulps * precision(FLOAT32).eps, from_code(code)).opened(period == 0)


@operator("HannWindow", window_shape, since=17)
def hann_window(size: Tensor, *, periodic: int, output_datatype: int) -> Tensor:
    return _cosine_sum([0.5, -0.5], size, periodic, output_datatype)


@operator("HammingWindow", window_shape, since=17)
def hamming_window(
    size: Tensor, *, periodic: int, output_datatype: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Tensor:
    return _cosine_sum([alpha, -beta], size, periodic, output_datatype)


@operator("BlackmanWindow", window_shape, since=17)
def blackman_window(size: Tensor, *, periodic: int, output_datatype: int) -> Tensor:
    return _cosine_sum([0.42, -0.5, 0.08], size, periodic, output_datatype)


def mel_shape(
    bands: TensorType, length: TensorType, rate: TensorType, low: TensorType, high: TensorType, *, output_datatype: int
) -> TensorType:
    _count(rate, "sample_rate")
    for edge in (low, high):
        check_rank(edge, [0], "an edge")
    return TensorType(
        from_code(output_datatype), (_count(length, "dft_length") // 2 + 1, _count(bands, "num_mel_bins"))
    )


@operator("MelWeightMatrix", mel_shape, since=17)
def mel_weight_matrix(
    bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor, *, output_datatype: int
) -> Tensor:
    """The text leaves the triangles' corners to the node test, which rounds each down to a whole bin."""
    count, size, per_second, lowest, highest = (each.exactly().item() for each in (bands, length, rate, low, high))
    if not 0 <= lowest < highest <= per_second / 2 or (size + 1) * highest // per_second > size // 2:
        raise Undefined(f"the edges {lowest} and {highest} do not lie in order within the spectrum")
    # Even steps in mels are even steps in the logarithm of 700 + hertz.
    shifted = np.geomspace(700 + lowest, 700 + highest, count + 3)[:-1]
    corners = (shifted - 700) * (size + 1) / per_second
    eps = precision(low.dtype if low.dtype.itemsize == 2 else FLOAT32).eps
    # The logarithm's rounding grows by its size on the way back.
    error = shifted * (size + 1) / per_second * (2 + 3 * np.log(shifted / 700)) * eps
    bins = np.floor(np.maximum(corners, 0.0))
    unsettled = np.floor(np.maximum(corners - error, 0.0)) != np.floor(corners + error)
    at, (left, peak, right) = np.arange(size // 2 + 1)[:, None], (bins[:-2], bins[1:-1], bins[2:])
    slope = np.where(at < peak, (at - left) / np.maximum(peak - left, 1), (right - at) / np.maximum(right - peak, 1))
    value = np.where(at == peak, 1.0, np.maximum(slope, 0.0))
    radius = np.where(value % 1 == 0, 0.0, 4 * precision(FLOAT32).eps)
    return _stored(value, radius, from_code(output_datatype)).opened(unsettled[:-2] | unsettled[1:-1] | unsettled[2:])


note("HannWindow HammingWindow BlackmanWindow", kin="window")


note("STFT", implies_last_axis=True)

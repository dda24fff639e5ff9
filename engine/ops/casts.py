"""Conversions between element types."""

import re
from functools import cache

import ml_dtypes
import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..ir import dims
from ..ir.dims import Dim
from ..ir.dtypes import (
    BOOL,
    BY_NAME,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT64,
    INTEGERS,
    NAMES,
    STRING,
    UINT64,
    Array,
    DType,
    from_code,
    limits,
    precision,
)
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.answers import Spelling
from ..numerics.bounds import nearest
from ..numerics.mode import skips_radii
from ..numerics.tensor import Tensor
from ..registry import operator

E8M0 = BY_NAME["float8_e8m0fnu"]
_E5M2 = BY_NAME["float8_e5m2"]
_INTEGER_LITERAL = re.compile(r"[+-]?[0-9]+")
_FLOAT_LITERAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")


@cache
def bit_width(dtype: DType) -> int:
    if dtype in FLOATS:
        return int(ml_dtypes.finfo(dtype).bits)
    return int(ml_dtypes.iinfo(dtype).bits) if dtype in INTEGERS else 8 * dtype.itemsize


def _real(x: Tensor) -> Tensor:
    """Any number as a float64, which rounds only a 64-bit integer."""
    value = x.value.astype(FLOAT64, copy=False)
    if x.dtype in (INT64, UINT64) and np.any(beyond := np.abs(value) >= 2.0**53):
        return Tensor(value, FLOAT64, x.radii + np.where(beyond, np.abs(value) * 2.0**-53, 0.0))
    return Tensor(value, FLOAT64, x.radius)


def _to_wide_float(x: Tensor, dtype: DType) -> Tensor:
    """The nearest number. Its radius admits a runtime that skips the rounding, but not the other neighbour."""
    _, underflow, largest = precision(dtype)
    if x.is_float and precision(x.dtype).eps >= precision(dtype).eps and precision(x.dtype).largest <= largest:
        return bounds.with_ceiling(Tensor(x.value, dtype, x.radius), np.positive, x)
    real = _real(x)

    def stored(value: Array) -> Array:
        value = nearest(value, dtype)
        return np.where(np.abs(value) > largest, value * np.inf, value)

    def distance(other: Array) -> Array:
        return np.where((other == value) | np.isnan(value), 0.0, np.abs(other - value))

    value = stored(real.value)
    if skips_radii():
        return Tensor(value, dtype)
    final = bounds.spread(stored, real, value)
    if dtype.itemsize == 2 and x.dtype != FLOAT32:
        # Hardware converts to a 16-bit type from float32, so a wider source is rounded twice.
        final = np.maximum(final, bounds.spread(lambda wide: stored(nearest(wide, FLOAT32)), real, value))
        final = np.maximum(final, distance(stored(nearest(real.value, FLOAT32))))
    final = final + np.where((real.value != 0) & (np.abs(real.value) < underflow), underflow, 0.0)
    radius = np.maximum(final, distance(real.value) + real.radii)
    result = Tensor(value, dtype, radius if radius.any() else None)
    result.final_radius = np.where(np.isinf(value), final, radius)
    if x.ceiling is None and not np.isneginf(value).any():
        return result
    # A float32 mask that is narrowed turns into -inf.
    return bounds.with_ceiling(result, np.positive, real.below(x.upper if x.is_float else real.upper))


def to_narrow_float(x: Tensor, dtype: DType, saturate: bool = True) -> Tensor:
    """To a float of 8 bits or fewer, for which the specification fixes the rounding."""
    largest = precision(dtype).largest
    has_nan = bit_width(dtype) == 8

    def stored(value: Array) -> Array:
        value = nearest(value, dtype)
        if saturate or not has_nan:
            return np.clip(value, -largest, largest)
        return np.where(np.abs(value) > largest, value * np.inf if dtype == _E5M2 else np.nan, value)

    result = bounds.stepped(stored, _real(x))
    return Tensor(result.value, dtype, result.radius).opened(np.isnan(result.value) & (not has_nan))


def _to_power_of_two(x: Tensor, saturate: bool, round_mode: str) -> Tensor:
    least, largest = 2.0**-127, 2.0**127

    def stored(value: Array) -> Array:
        fraction, exponent = np.frexp(np.clip(value, least, largest))
        upward = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[round_mode]
        power = np.ldexp(1.0, exponent - 1 + upward)
        return np.where(np.isnan(value) | (((value < least) | (value > largest)) & (not saturate)), np.nan, power)

    real = _real(x)
    result = bounds.stepped(stored, real)
    negative = np.signbit(real.value) & ~np.isnan(real.value)
    maybe_negative = (real.value <= real.radii) & (not x.given)
    # Without saturation, the table says what lies out of range only for rounding to nearest.
    untabled = np.isnan(result.value) & np.isfinite(real.value) & (round_mode != "nearest")
    return Tensor(result.value, E8M0, result.radius).opened(negative | maybe_negative | untabled)


def truncated(x: Tensor, dtype: DType) -> Tensor:
    """A float as an integer: rounded toward zero, and open out of range."""
    whole = bounds.stepped(np.trunc, x)
    low, high = limits(dtype)
    radius = whole.radii
    if bit_width(dtype) < 8:
        # No rounding is specified, and for these types no C cast sets a precedent.
        radius = radius + ((whole.value != x.value) | (x.radii > 0))
    fits = (whole.value - radius >= low) & (whole.value + radius < float(high + 1))
    held = (whole.value >= low) & (whole.value < float(high + 1))
    value = np.where(held, whole.value, 0.0).astype(UINT64 if dtype == UINT64 else INT64)
    return Tensor(value.astype(dtype), dtype, radius if radius.any() else None).opened(~fits)


def _rewrapped(x: Tensor, dtype: DType) -> Tensor:
    value = x.value.astype(INT64).astype(dtype)
    if x.radius is None:
        return Tensor(value, dtype)
    return Tensor(value, dtype, x.radius).opened(~bounds.stays_in_range(value.astype(FLOAT64), x.radius, dtype))


def _parsed_integer(text: str, dtype: DType) -> int:
    low, high = limits(dtype)
    if dtype == BOOL or not _INTEGER_LITERAL.fullmatch(text) or not low <= int(text) <= high:
        raise Undefined(f"the string {text!r} is not a literal of {NAMES[dtype]}")
    return int(text)


def _parsed_float(text: str) -> float:
    text = text.lower()
    if text not in ("inf", "+inf", "-inf", "nan") and not (_FLOAT_LITERAL.fullmatch(text) and np.isfinite(float(text))):
        raise Undefined(f"the string {text!r} is not a number")
    return float(text)


def _parsed(x: Tensor, dtype: DType) -> Tensor:
    if dtype in FLOATS:
        return Tensor(
            np.reshape([_parsed_float(text) for text in x.value.flat], x.shape), FLOAT64, x.radius, given=True
        )
    numbers = [_parsed_integer(text, dtype) for text in x.exactly().flat]
    return Tensor(np.array(numbers, dtype).reshape(x.shape), dtype)


def _printed(x: Tensor) -> Tensor:
    """Only for an integer is there one obvious spelling. Any other must read as the number, to its type's precision."""
    texts = [np.format_float_positional(number) if x.is_float else str(int(number)) for number in x.value.flat]
    result = Tensor(np.array(texts, STRING).reshape(x.shape), STRING).opened(x.radii != 0)
    if x.dtype in INTEGERS:
        return result
    if x.is_float:
        eps, underflow, _ = precision(x.dtype)
        x = Tensor(x.value, x.dtype, x.radii + bounds.finite_magnitude(x) * eps + underflow)
    return result.limited_to(Spelling(x.radii < np.inf, x))


def converted(x: Tensor, dtype: DType, saturate: bool = True, round_mode: str = "up") -> Tensor:
    if x.dtype == dtype:
        # A cast to the same type is a copy in practice, though the table would have it saturate an infinity.
        return x.opened(np.isinf(x.value)) if dtype == _E5M2 and saturate else x
    if dtype == STRING:
        return _printed(x)
    if x.dtype == STRING:
        return converted(_parsed(x, dtype), dtype, saturate, round_mode)
    if dtype == BOOL:
        size = bounds.magnitude(x)
        return Tensor(size != 0, BOOL).opened((x.radii != 0) & ~(size > x.radii))
    if dtype in INTEGERS:
        return truncated(x, dtype) if x.is_float else _rewrapped(x, dtype)
    if dtype == E8M0:
        return _to_power_of_two(x, saturate, round_mode)
    return to_narrow_float(x, dtype, saturate) if dtype.itemsize == 1 else _to_wide_float(x, dtype)


def _check_round_mode(round_mode: str) -> None:
    require(round_mode in ("up", "down", "nearest"), f"round_mode is {round_mode!r}, but must be up, down or nearest")


def cast_shape(x: TensorType, *, to: int, round_mode: str = "up") -> TensorType:
    _check_round_mode(round_mode)
    return TensorType(from_code(to), x.dims)


def cast_like_shape(x: TensorType, like: TensorType, *, round_mode: str = "up") -> TensorType:
    _check_round_mode(round_mode)
    return TensorType(like.dtype, x.dims)


def cast_content(x: Dim, *, to: int) -> Dim:
    return dims.is_positive(dims.maximum(x, -x)) if from_code(to) == BOOL else x


def _cast(x: Tensor, dtype: DType, saturate: int, round_mode: str, version: int) -> Tensor:
    result = converted(x, dtype, bool(saturate), round_mode)
    if version < 24 and dtype.name.endswith("fnuz") and (x.is_float or x.dtype == STRING):
        # The older table turns an infinity into NaN even when saturating; onnx's own reference never did.
        return result.opened(np.isinf(converted(x, FLOAT64).value) & bool(saturate))
    return result


@operator("Cast", cast_shape, since=6, content=cast_content)
def cast(x: Tensor, *, to: int, version: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return _cast(x, from_code(to), saturate, round_mode, version)


@operator("CastLike", cast_like_shape)
def cast_like(x: Tensor, like: Tensor, *, version: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return _cast(x, like.dtype, saturate, round_mode, version)


def bit_cast_shape(x: TensorType, *, to: int) -> TensorType:
    dtype = from_code(to)
    if x.dtype is not None:
        widths = bit_width(x.dtype), bit_width(dtype)
        require(widths[0] == widths[1], f"{NAMES[x.dtype]} has {widths[0]} bits, but {NAMES[dtype]} has {widths[1]}")
    return TensorType(dtype, x.dims)


@operator("BitCast", bit_cast_shape)
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype, bits = from_code(to), x.plain()
    if dtype == BOOL and (not x.is_exact or np.any(bits.view(np.uint8) > 1) or (x.is_float and not x.given)):
        raise Undefined("a byte other than 0 and 1 is no boolean")
    if bit_width(dtype) < 8:
        bits = np.asarray(bits.view(np.uint8) & (2 ** bit_width(dtype) - 1))
    doubt = x.radii != 0
    if x.is_float:
        # Neither the payload of a NaN nor the sign of a computed zero is tracked.
        doubt = doubt | np.isnan(x.value) | ((x.value == 0) & (not x.given))
    return Tensor(bits.view(dtype), dtype).opened(doubt)


note("Cast CastLike", kin="cast")

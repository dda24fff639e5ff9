"""Small codes packed into words, and the block formats of GGUF files."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import InvalidModel, Undefined, UnsupportedModel, require
from ..inference.rules import agree, check_shape, divide_exactly, entries, normal_axis, with_dim
from ..ir.dims import Dim, Shape, ceil_divide
from ..ir.dtypes import FLOAT32, INT64, UINT8, Array, DType, from_code
from ..ir.graph import TensorType
from ..numerics.tensor import Tensor
from ..registry import operator
from .casts import converted


class Grouping(NamedTuple):
    """`size` digits in base `radix` make one index of `width` bits."""

    radix: int
    size: int

    @property
    def width(self) -> int:
        return int(self.radix**self.size - 1).bit_length()

    @property
    def weights(self) -> Array:
        return self.radix ** np.arange(self.size, dtype=INT64)

    def words(self, count: Dim, dtype: DType) -> Dim:
        return ceil_divide(ceil_divide(count, self.size) * self.width, 8 * dtype.itemsize)


def grouping(bits: int | None, radix: int | None, group_size: int | None) -> Grouping:
    if bits is not None and radix is None and group_size is None:
        require(1 <= bits <= 8, f"bits is {bits}, but must lie in [1, 8]")
        return Grouping(2**bits, 1)
    if bits is not None or radix is None or group_size is None:
        raise InvalidModel("give either bits, or both radix and group_size")
    require(2 <= radix <= 256, f"radix is {radix}, but must lie in [2, 256]")
    require(0 < group_size < 63 and radix**group_size < 2**63, f"{radix}^{group_size} is no positive int64")
    return Grouping(radix, group_size)


def _runs(rows: Array, length: int) -> Array:
    """The last axis cut into runs of a length, the last of them filled up with zeros."""
    count = -(-rows.shape[-1] // length)
    filled = np.zeros((*rows.shape[:-1], count * length), INT64)
    filled[..., : rows.shape[-1]] = rows
    return filled.reshape(*rows.shape[:-1], count, length)


def _joined(runs: Array) -> Array:
    return runs.reshape(*runs.shape[:-2], runs.shape[-2] * runs.shape[-1])


def _regrouped(numbers: Array, width: int, new_width: int) -> Array:
    """The same stream of bits, lowest first, cut into numbers of another width."""
    stream = _joined((numbers.astype(INT64)[..., None] >> np.arange(width)) & 1)
    return np.asarray(_runs(stream, new_width) @ (1 << np.arange(new_width)))


def pack_shape(
    x: TensorType, *, axis: int, bits: int | None, radix: int | None, group_size: int | None, output_type: int
) -> TensorType:
    groups, dtype = grouping(bits, radix, group_size), from_code(output_type)
    if x.dims is None:
        return TensorType(dtype)
    axis = normal_axis(axis, x.rank)
    return TensorType(dtype, with_dim(x.shape, axis, groups.words(x.shape[axis], dtype)))


@operator("Pack", pack_shape)
def pack(
    x: Tensor, *, axis: int, bits: int | None, radix: int | None, group_size: int | None, output_type: int
) -> Tensor:
    groups, dtype = grouping(bits, radix, group_size), from_code(output_type)
    codes = np.moveaxis(x.exactly().astype(INT64), axis, -1)
    if np.any(codes >= groups.radix):
        raise Undefined(f"the code {codes.max()} is not below {groups.radix}")
    words = _regrouped(_runs(codes, groups.size) @ groups.weights, groups.width, 8 * dtype.itemsize)
    return Tensor(np.moveaxis(words, -1, axis).astype(dtype), dtype)


def unpack_shape(
    x: TensorType, count: TensorType, *, axis: int, bits: int | None, radix: int | None, group_size: int | None
) -> Shape:
    groups, axis = grouping(bits, radix, group_size), normal_axis(axis, x.rank)
    check_shape(count, (), "count")
    [length] = entries(count, signed=False)
    require(not isinstance(length, int) or length >= 0, f"count is {length}, but cannot be negative")
    if x.dtype is not None:
        agree(x.shape[axis], groups.words(length, x.dtype), f"the number of words for {length} codes")
    return with_dim(x.shape, axis, length)


@operator("Unpack", unpack_shape)
def unpack(
    x: Tensor, count: Tensor, *, axis: int, bits: int | None, radix: int | None, group_size: int | None
) -> Tensor:
    groups, length = grouping(bits, radix, group_size), int(count.exactly())
    indices = _regrouped(np.moveaxis(x.exactly(), axis, -1), 8 * x.dtype.itemsize, groups.width)
    indices = indices[..., : -(-length // groups.size)]
    if np.any(indices >= groups.radix**groups.size):
        raise Undefined(f"the index {indices.max()} is not below {groups.radix}^{groups.size}")
    codes = _joined(indices[..., None] // groups.weights % groups.radix)[..., :length]
    return Tensor(np.moveaxis(codes, -1, axis).astype(UINT8), UINT8)


# A decoder takes one row of bytes for each block. It computes in float32, where the specification fixes every rounding.
_IQ4 = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
_DOUBLED_E2M1 = np.outer([1, -1], [0, 1, 2, 3, 4, 6, 8, 12]).ravel()


def _field(blocks: Array, start: int, kind: str = "<f2", count: int = 1) -> Array:
    return np.ascontiguousarray(blocks[:, start : start + count * np.dtype(kind).itemsize]).view(kind)


def _codes(field: Array, bits: int, run: int = 1) -> Array:
    """Each run of bytes gives the lowest `bits` of all its bytes, then the next higher ones, and so on."""
    runs = _runs(field, run)[:, :, None, :]
    return _joined(_joined((runs >> np.arange(0, 8, bits)[:, None]) % 2**bits))


def _times(*factors: Array) -> Array:
    """The product from left to right, each factor repeated to the length of the last."""
    length = factors[-1].shape[1]
    return np.asarray(math.prod(each.astype(FLOAT32).repeat(length // each.shape[1], 1) for each in factors))


def _nibbles(b: Array) -> Array:
    return _codes(b[:, -16:], 4, 16)


def _five_bits(b: Array) -> Array:
    return _nibbles(b) + 16 * _codes(b[:, -20:-16], 1)


def _q2_k(b: Array) -> Array:
    scaled = _times(_field(b, 80), b[:, :16] % 16, _codes(b[:, 16:80], 2, 32))
    return scaled - _times(_field(b, 82), b[:, :16] // 16).repeat(16, 1)


def _q3_k(b: Array) -> Array:
    scales = _codes(b[:, 96:104], 4, 8) + 16 * _codes(b[:, 104:108], 2, 4) - 32
    return _times(_field(b, 108), scales, _codes(b[:, 32:96], 2, 32) + 4 * _codes(b[:, :32], 1, 32) - 4)


def _q45_k(b: Array, high: Array | int = 0) -> Array:
    def six_bits(first: Array, nibbles: Array) -> Array:
        return np.hstack([first % 64, nibbles + 16 * (first // 64)])

    scales, minima = six_bits(b[:, 4:8], b[:, 12:16] % 16), six_bits(b[:, 8:12], b[:, 12:16] // 16)
    scaled = _times(_field(b, 0), scales, _codes(b[:, -128:], 4, 32) + 16 * high)
    return scaled - _times(_field(b, 2), minima).repeat(32, 1)


def _q6_k(b: Array) -> Array:
    codes = _codes(b[:, :128], 4, 64) + 16 * _codes(b[:, 128:192], 2, 32) - 32
    return _times(_field(b, 208), _field(b, 192, "i1", 16), codes)


def _iq4_xs(b: Array) -> Array:
    scales = _codes(b[:, 4:8], 4) + 16 * _codes(b[:, 2:4], 2) - 32
    return _times(_field(b, 0), scales, _IQ4[_codes(b[:, 8:], 4, 16)])


def _tq1_0(b: Array) -> Array:
    def trits(field: Array, count: int) -> Array:
        """A byte is a fraction of 256, whose base-3 digits are read from the top."""
        return _joined(field[:, None, :] * 3 ** np.arange(1, count + 1)[:, None] // 256 % 3)

    return _times(_field(b, 52), np.hstack([trits(b[:, :32], 5), trits(b[:, 32:48], 5), trits(b[:, 48:52], 4)]) - 1)


def _nvfp4(b: Array) -> Array:
    exponent, mantissa = b[:, :4].astype(INT64) // 8 % 16, b[:, :4] % 8
    halved = np.ldexp(mantissa + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 11)
    return _times(np.where(b[:, :4] == 127, 0.0, halved), _DOUBLED_E2M1[_codes(b[:, 4:], 4, 8)])


class Format(NamedTuple):
    elements: int
    size: int
    decode: Callable[[Array], Array] | None = None
    """None for the formats that look their values up in a codebook of hundreds of rows."""


FORMATS = {
    "gguf:q4_0": Format(32, 18, lambda b: _times(_field(b, 0), _nibbles(b) - 8)),
    "gguf:q4_1": Format(32, 20, lambda b: _times(_field(b, 0), _nibbles(b)) + _field(b, 2)),
    "gguf:q5_0": Format(32, 22, lambda b: _times(_field(b, 0), _five_bits(b) - 16)),
    "gguf:q5_1": Format(32, 24, lambda b: _times(_field(b, 0), _five_bits(b)) + _field(b, 2)),
    "gguf:q8_0": Format(32, 34, lambda b: _times(_field(b, 0), _field(b, 2, "i1", 32))),
    "gguf:q8_1": Format(32, 36, lambda b: _times(_field(b, 0), _field(b, 4, "i1", 32))),
    "gguf:q1_0": Format(128, 18, lambda b: _times(_field(b, 0), 2 * _codes(b[:, 2:], 1) - 1)),
    "gguf:q2_0": Format(64, 18, lambda b: _times(_field(b, 0), _codes(b[:, 2:], 2) - 1)),
    "gguf:q2_k": Format(256, 84, _q2_k),
    "gguf:q3_k": Format(256, 110, _q3_k),
    "gguf:q4_k": Format(256, 144, _q45_k),
    "gguf:q5_k": Format(256, 176, lambda b: _q45_k(b, _codes(b[:, 16:48], 1, 32))),
    "gguf:q6_k": Format(256, 210, _q6_k),
    "gguf:q8_k": Format(256, 292, lambda b: _times(_field(b, 0, "<f4"), _field(b, 4, "i1", 256))),
    "gguf:iq4_nl": Format(32, 18, lambda b: _times(_field(b, 0), _IQ4[_nibbles(b)])),
    "gguf:iq4_xs": Format(256, 136, _iq4_xs),
    "gguf:tq1_0": Format(256, 54, _tq1_0),
    "gguf:tq2_0": Format(256, 66, lambda b: _times(_field(b, 64), _codes(b[:, :64], 2, 32) - 1)),
    "gguf:mxfp4": Format(32, 17, lambda b: _times(2 ** (b[:, :1] - 128.0), _DOUBLED_E2M1[_nibbles(b)])),
    "gguf:nvfp4": Format(64, 36, _nvfp4),
    "gguf:iq1_s": Format(256, 50),
    "gguf:iq1_m": Format(256, 56),
    "gguf:iq2_xxs": Format(256, 66),
    "gguf:iq2_xs": Format(256, 74),
    "gguf:iq2_s": Format(256, 82),
    "gguf:iq3_xxs": Format(256, 98),
    "gguf:iq3_s": Format(256, 110),
}


def dequantize_packed_shape(x: TensorType, *, format: str, shape: tuple[int, ...], output_dtype: int) -> TensorType:
    require(format in FORMATS, f"{format!r} is not a format")
    require(shape and min(shape) >= 0, f"shape is {list(shape)}, but needs at least one dim and none negative")
    blocks = math.prod(shape[:-1]) * divide_exactly(shape[-1], FORMATS[format].elements, "the last dim")
    check_shape(x, (blocks * FORMATS[format].size,), "x")
    return TensorType(from_code(output_dtype), shape)


@operator("DequantizePacked", dequantize_packed_shape)
def dequantize_packed(x: Tensor, *, format: str, shape: tuple[int, ...], output_dtype: int) -> Tensor:
    _, size, decode = FORMATS[format]
    if decode is None:
        raise UnsupportedModel(f"the engine lacks the codebook of {format}")
    decoded = decode(x.exactly().reshape(x.size // size, size))
    return converted(Tensor(decoded.reshape(shape), FLOAT32), from_code(output_dtype))

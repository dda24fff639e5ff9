"""Matrix products whose weights are quantized in blocks and packed into bytes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import UnsupportedModel, require
from ..inference.rules import agree, check_shape, differ
from ..ir.dims import Shape
from ..ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, UINT8, Array, precision
from ..ir.graph import TensorType
from ..ir.signatures import declare, required
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator
from .products import biased
from .slicing import checked_indices

_ACTIVATION_TYPES = (FLOAT32, FLOAT16, BFLOAT16)
_SIZES = {"K": required(int), "N": required(int)}

declare(
    "com.microsoft::MatMulNBits",
    "A:T1 B:uint8 scales:T1 zero_points:T3? g_idx:int32? bias:T1?",
    "Y:T1",
    {"T1": _ACTIVATION_TYPES, "T3": (UINT8, *_ACTIVATION_TYPES)},
    {**_SIZES, "block_size": required(int), "bits": 4, "accuracy_level": 0, "weight_prepacked": 0},
)


def block_count(length: int, block_size: int) -> int:
    return -(-length // block_size)


def _output_shape(a: TensorType, bias: TensorType | None, K: int, N: int) -> Shape:
    require(K > 0 and N > 0, f"K is {K} and N is {N}, but both must be positive")
    check_shape(bias, [N], "the bias")
    require(a.rank > 0, "A has rank 0")
    agree(a.shape[-1], K, "the last dim of A and K")
    return (*a.shape[:-1], N)


def _check_table(x: TensorType, rows: int, columns: int, what: str) -> None:
    """Older exporters flatten these."""
    check_shape(x, [rows * columns] if x.dims is not None and x.rank == 1 else [rows, columns], what)


def nbits_shape(
    a: TensorType,
    b: TensorType,
    scales: TensorType,
    zero_points: TensorType | None = None,
    g_idx: TensorType | None = None,
    bias: TensorType | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    accuracy_level: int,
    weight_prepacked: int,
) -> Shape:
    require(bits in (2, 4, 8), f"bits is {bits}, but must be 2, 4 or 8")
    require(block_size >= 16 and block_size.bit_count() == 1, f"block_size {block_size} is not a power of 2 from 16 up")
    require(accuracy_level in range(5), f"accuracy_level is {accuracy_level}, but must be from 0 to 4")
    shape = _output_shape(a, bias, K, N)
    if weight_prepacked or b.dims is None:
        return shape
    blocks = block_count(K, block_size)
    # A 0 in place of any of B's dims omits the projection, and the quantization parameters may then be empty too.
    full = (N, blocks, block_size * bits // 8)
    check_shape(b, [own if not differ(own, 0) else dim for own, dim in zip((*b.dims, 1, 1, 1), full)], "B")
    may_be_omitted = not all(differ(dim, 0) for dim in b.dims)

    def present(x: TensorType | None) -> TensorType | None:
        return None if x is None or (may_be_omitted and not all(differ(dim, 0) for dim in x.dims or ())) else x

    check_shape(present(g_idx), [K], "g_idx")
    if present(scales):
        _check_table(scales, N, blocks, "scales")
    if zero_points is not None and zero_points.dtype is not None:
        fits = zero_points.dtype == UINT8 or a.dtype is None or zero_points.dtype == a.dtype
        require(fits, f"zero_points are {zero_points.dtype}, but must be uint8 or of A's type")
        if present(zero_points):
            columns = block_count(blocks * bits, 8) if zero_points.dtype == UINT8 else blocks
            _check_table(zero_points, N, columns, "zero_points")
    return shape


def _unpacked(packed: Array, bits: int) -> Array:
    """The codes of each row, which fill a byte from its lowest bits up."""
    codes = (packed[..., None] >> np.arange(0, 8, bits, dtype=UINT8)) & (2**bits - 1)
    return codes.reshape(len(packed), -1)


def _coarsened(a: Tensor, accuracy_level: int, block_size: int) -> Tensor:
    """A as the kernel may see it: rounded to float16 (level 2), to bfloat16 (3), or to int8 block by block (4)."""
    if accuracy_level < 2:
        return a
    if accuracy_level < 4:
        return Tensor(a.value, a.dtype, bounds.convert(a, FLOAT16 if accuracy_level == 2 else BFLOAT16).radius)
    length = a.shape[-1]
    peaks = np.maximum.reduceat(np.abs(a.value) + a.radii, np.arange(0, length, block_size), axis=-1)
    # Half a step of a symmetric scale, and the rounding of that scale and of its reciprocal.
    eps, underflow, _ = precision(a.dtype)
    error = peaks * (0.5 / 127 + 2 * eps) + 127 * underflow
    return Tensor(
        a.value,
        a.dtype,
        a.radii + np.nan_to_num(error, nan=np.inf, posinf=np.inf)[..., np.arange(length) // block_size],
    )


@operator("com.microsoft::MatMulNBits", nbits_shape)
def matmul_nbits(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    g_idx: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    accuracy_level: int,
    weight_prepacked: int,
) -> Tensor:
    if weight_prepacked:
        raise UnsupportedModel("the engine cannot read weights that are packed for one execution provider")
    if b.size == 0:
        return biased(Tensor(np.zeros((*a.shape[:-1], N)), a.dtype), bias, 0)
    blocks = block_count(K, block_size)
    groups = np.arange(K) // block_size if g_idx is None else checked_indices(g_idx, blocks, negative=False)
    if zero_points is None:
        zeros = Tensor(np.full((N, blocks), 2 ** (bits - 1)), a.dtype)
    elif zero_points.dtype == UINT8:
        zeros = Tensor(_unpacked(zero_points.exactly().reshape(N, -1), bits), a.dtype)
    else:
        zeros = zero_points.reshape(N, blocks)
    codes = Tensor(_unpacked(b.exactly(), bits)[:, :K], a.dtype)
    weights = bounds.mul(bounds.sub(codes, zeros[:, groups]), scales.reshape(N, blocks)[:, groups])
    return biased(bounds.matmul(_coarsened(a, accuracy_level, block_size), weights.swapaxes(0, 1)), bias, K)


FP4_VALUES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0)
IQ4_VALUES = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)


def _looked_up(runs: Array, table: tuple[float, ...]) -> Array:
    """Byte j of a run of 16 holds element j in its low nibble and element j + 16 in its high one."""
    return np.array(table, FLOAT64)[np.concatenate([runs & 15, runs >> 4], -1)]


def _leading_float16(blocks: Array) -> Array:
    return np.ascontiguousarray(blocks[..., :2]).view("<f2").astype(FLOAT64)


def _mxfp4(blocks: Array) -> Array:
    exponent = blocks[..., :1].astype(FLOAT64)
    return np.where(exponent == 255, np.nan, 2 ** (exponent - 127)) * _looked_up(blocks[..., 1:], FP4_VALUES)


def _iq4_nl(blocks: Array) -> Array:
    return _leading_float16(blocks) * _looked_up(blocks[..., 2:], IQ4_VALUES)


def _iq4_xs(blocks: Array) -> Array:
    """A float16 scale, the high 2 and then the low 4 bits of eight factors, and a run of 32 values for each factor."""
    flat = blocks.reshape(-1, blocks.shape[-1])
    factors = _unpacked(flat[:, 2:4], 2) * 16.0 + _unpacked(flat[:, 4:8], 4) - 32
    return (_leading_float16(flat) * factors)[..., None] * _looked_up(flat[:, 8:].reshape(-1, 8, 16), IQ4_VALUES)


class BlockFormat(NamedTuple):
    values: int
    bytes: int
    decode: Callable[[Array], Array] | None = None


FORMATS = {
    "mxfp4": BlockFormat(32, 17, _mxfp4),
    "iq4_nl": BlockFormat(32, 18, _iq4_nl),
    "iq4_xs": BlockFormat(256, 136, _iq4_xs),
    # These index large trained codebooks, so the engine gives only their shapes.
    "iq3_s": BlockFormat(256, 110),
    "iq3_xxs": BlockFormat(256, 98),
    "iq2_s": BlockFormat(256, 82),
    "iq2_xs": BlockFormat(256, 74),
    "iq2_xxs": BlockFormat(256, 66),
    "iq1_s": BlockFormat(256, 50),
    "iq1_m": BlockFormat(256, 56),
}

declare(
    "pkg.nxrt::BlockQuantizedMatMul",
    "A:T packed:uint8 bias:T?",
    "Y:T",
    {"T": _ACTIVATION_TYPES},
    {**_SIZES, "format": required(str), "block_layout_version": 1},
)


def block_quantized_shape(
    a: TensorType,
    packed: TensorType,
    bias: TensorType | None = None,
    *,
    K: int,
    N: int,
    format: str,
    block_layout_version: int,
) -> Shape:
    require(format in FORMATS, f"the format {format!r} is not one of {', '.join(FORMATS)}")
    require(block_layout_version == 1, f"block_layout_version is {block_layout_version}, but must be 1")
    shape = _output_shape(a, bias, K, N)
    check_shape(packed, [N, block_count(K, FORMATS[format].values), FORMATS[format].bytes], "the packed weight")
    return shape


@operator("pkg.nxrt::BlockQuantizedMatMul", block_quantized_shape)
def block_quantized_matmul(
    a: Tensor, packed: Tensor, bias: Tensor | None = None, *, K: int, N: int, format: str
) -> Tensor:
    decode = FORMATS[format].decode
    if decode is None:
        raise UnsupportedModel(f"the engine does not decode the format {format}")
    weights = bounds.rounded(decode(packed.exactly()).reshape(N, -1)[:, :K].T, 0.0, a.dtype)
    return biased(bounds.matmul(a, weights), bias, K)

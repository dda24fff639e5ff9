"""Matrix products whose weights are quantized in blocks and packed into bytes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering

_FP4_MAGNITUDES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
_IQ4_LEVELS = torch.tensor([-127.0, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])


def _digits(packed: Tensor, bits: int) -> Tensor:
    """Each byte's digits in base 2**bits, least first."""
    return torch.stack([packed.long() // 2**shift % 2**bits for shift in range(0, 8, bits)], -1)


def _linear(a: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    return F.linear(a.float(), weights, None if bias is None else bias.float()).to(a.dtype)


@lowering("com.microsoft::MatMulNBits")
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
) -> Tensor:
    if b.numel() == 0:
        return _linear(a[..., :0], torch.empty(N, 0), bias)

    def per_weight(per_block: Tensor) -> Tensor:
        rows = per_block.reshape(N, -1).float()
        return rows.repeat_interleave(block_size, 1)[:, :K] if g_idx is None else rows.index_select(1, g_idx)

    if zero_points is None:
        zero_points = torch.full_like(scales, 2 ** (bits - 1))
    elif not zero_points.is_floating_point():
        zero_points = _digits(zero_points, bits)
    return _linear(a, (_digits(b, bits).flatten(1)[:, :K] - per_weight(zero_points)) * per_weight(scales), bias)


def _nibbles(runs: Tensor) -> Tensor:
    """All the low ones, then all the high ones."""
    return _digits(runs, 4).mT.flatten(-2)


@lowering("pkg.nxrt::BlockQuantizedMatMul")
def block_quantized_matmul(a: Tensor, packed: Tensor, bias: Tensor | None = None, *, K: int, format: str) -> Tensor:
    half = packed[..., :2].clone(memory_format=torch.contiguous_format).view(torch.float16).float()
    if format == "mxfp4":
        levels = torch.cat([_FP4_MAGNITUDES, -_FP4_MAGNITUDES])
        weights = packed[..., :1].view(torch.float8_e8m0fnu).float() * levels[_nibbles(packed[..., 1:])]
    elif format == "iq4_nl":
        weights = half * _IQ4_LEVELS[_nibbles(packed[..., 2:])]
    elif format == "iq4_xs":
        factors = (_digits(packed[..., 2:4], 2).flatten(-2) << 4 | _digits(packed[..., 4:8], 4).flatten(-2)) - 32
        weights = (half * factors)[..., None] * _IQ4_LEVELS[_nibbles(packed[..., 8:].unflatten(-1, (8, 16)))]
    else:
        raise NotImplementedError(f"no decoder for the format {format}")
    return _linear(a, weights.flatten(1)[:, :K], bias)

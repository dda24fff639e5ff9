"""MatMulNBits."""

import math

import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import blocks, launch
from ..tiles import dot, load, narrow, store
from .products import matmul_tiling, own_tile


@triton.jit
def _unpacked(rows, index, inside, BITS: tl.constexpr):
    """Codes fill each byte from the lowest bits up."""
    byte = tl.load(rows + index * BITS // 8, inside, other=0).to(tl.int32)
    return ((byte >> (index * BITS % 8)) & ((1 << BITS) - 1)).to(tl.float32)


@triton.jit
def matmul_nbits_kernel(
    out, a, codes, scales, zero_points, group_of, bias, m, n, k, groups, GROUP: tl.constexpr, BITS: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """The weights are decoded a tile at a time, and never stored."""
    _, row, column = own_tile(m, n, BLOCK_M, BLOCK_N)
    total = tl.full((BLOCK_M, BLOCK_N), 0.0, tl.float32)
    for start in range(0, k, BLOCK_K):
        depth = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + row * k + depth[None, :], (row < m) & (depth[None, :] < k), other=0.0)
        group = (depth // GROUP if group_of is None else tl.load(group_of + depth, depth < k, other=0))[:, None]
        known = (depth[:, None] < k) & (column < n) & (group >= 0) & (group < groups)
        weight = _unpacked(codes + column * groups * (GROUP * BITS // 8), depth[:, None], known, BITS)
        if zero_points is None:
            weight -= 1 << (BITS - 1)
        elif zero_points.dtype.element_ty == tl.uint8:
            weight -= _unpacked(zero_points + column * ((groups * BITS + 7) // 8), group, known, BITS)
        else:
            weight -= load(zero_points + column * groups + group, known)
        weight *= load(scales + column * groups + group, known)
        total = dot(left, narrow(weight, left.dtype), total)
    if bias is not None:
        total += load(bias + column, column < n)
    store(out + row * n + column, total, (row < m) & (column < n))


@launcher("com.microsoft::MatMulNBits")
def matmul_nbits(
    a: Tensor,
    codes: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    group_of: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    weight_prepacked: int,
) -> Tensor:
    if weight_prepacked:
        raise NotImplementedError("no kernel reads weights that are packed for another execution provider")
    # Empty weights stand for a projection that is left out.
    m, k = math.prod(a.shape[:-1]), K if codes.numel() else 0
    out = a.new_empty((*a.shape[:-1], N))
    programs, tiling = matmul_tiling(m, N, a.dtype, widest=64)
    launch(
        matmul_nbits_kernel, programs, out, a, codes, scales, zero_points, group_of, bias, m, N, k,
        blocks(K, block_size), GROUP=block_size, BITS=bits, **tiling,
    )  # fmt: skip
    return out

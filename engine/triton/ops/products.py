"""MatMul, Gemm and their fused forms."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import block_for, blocks, broadcast_shape, collapsed, launch
from ..tiles import dot, load, locate, store, tanh

ACTIVATIONS = (
    *("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"),
    *("LeakyRelu", "Elu", "ThresholdedRelu", "HardSigmoid", "Selu"),
)
_BAND = tl.constexpr(8)


@triton.jit
def own_tile(m, n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """This program's matrix, rows and columns. Programs go down a band of rows first, so that B's tile stays cached."""
    down, across = (m + BLOCK_M - 1) // BLOCK_M, (n + BLOCK_N - 1) // BLOCK_N
    tile = tl.program_id(0) % (down * across)
    top = tile // (_BAND * across) * _BAND
    height = tl.minimum(down - top, _BAND)
    place = tile % (_BAND * across)
    row = (top + place % height).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    column = (place // height).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    return (tl.program_id(0) // (down * across)).to(tl.int64), row[:, None], column[None, :]


@triton.jit
def _activated(x, alpha, beta, gamma, NAME: tl.constexpr):
    if NAME == "Relu":
        x = tl.maximum(x, 0.0)
    elif NAME == "Tanh":
        x = tanh(x)
    elif NAME == "Sigmoid":
        x = 1.0 / (1.0 + tl.exp(-x))
    elif NAME == "Softplus":
        x = tl.maximum(x, 0.0) + tl.log(1.0 + tl.exp(-tl.abs(x)))
    elif NAME == "Softsign":
        x = x / (1.0 + tl.abs(x))
    elif NAME == "LeakyRelu":
        x = tl.where(x < 0, x * alpha, x)
    elif NAME == "Elu":
        x = tl.where(x < 0, (tl.exp(x) - 1.0) * alpha, x)
    elif NAME == "ThresholdedRelu":
        x = tl.where(x > alpha, x, 0.0)
    elif NAME == "HardSigmoid":
        x = tl.minimum(tl.maximum(x * alpha + beta, 0.0), 1.0)
    else:
        tl.static_assert(NAME == "Selu")
        x = tl.where(x > 0, x, (tl.exp(x) - 1.0) * alpha) * gamma
    return x


@triton.jit
def matmul_kernel(
    out, a, b, c, m, n, k, batch_shape, a_batch, b_batch, c_batch, a_strides, b_strides, c_strides,
    alpha, beta, parameters, ACTIVATION: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """out = activation(alpha·a·b + beta·c)"""
    matrix, row, column = own_tile(m, n, BLOCK_M, BLOCK_N)
    depth = tl.arange(0, BLOCK_K).to(tl.int64)
    a_tile = a + locate(matrix, batch_shape, a_batch) + row * a_strides[0] + depth[None, :] * a_strides[1]
    b_tile = b + locate(matrix, batch_shape, b_batch) + depth[:, None] * b_strides[0] + column * b_strides[1]
    INTEGER: tl.constexpr = a.dtype.element_ty.is_int()
    total = tl.full((BLOCK_M, BLOCK_N), 0, a.dtype.element_ty if INTEGER else tl.float32)
    for start in range(0, k, BLOCK_K):
        left = tl.load(a_tile, (row < m) & (depth[None, :] < k - start), other=0.0)
        right = tl.load(b_tile, (depth[:, None] < k - start) & (column < n), other=0.0)
        if INTEGER:
            # tl.dot has no wide integers.
            total += tl.sum(left[:, :, None] * right[None, :, :], 1)
        else:
            total = dot(left, right, total)
        a_tile += tl.cast(a_strides[1], tl.int64) * BLOCK_K
        b_tile += tl.cast(b_strides[0], tl.int64) * BLOCK_K

    inside = (row < m) & (column < n)
    result = total if alpha is None else total * alpha
    if c is not None:
        addend = load(c + locate(matrix, batch_shape, c_batch) + row * c_strides[0] + column * c_strides[1], inside)
        result += addend if beta is None else addend * beta
    if ACTIVATION is not None:
        result = _activated(result, parameters[0], parameters[1], parameters[2], ACTIVATION)
    store(out + (matrix * m + row) * n + column, result, inside)


def matmul_tiling(m: int, n: int, dtype: torch.dtype, widest: int = 256) -> tuple[int, dict[str, int]]:
    """The programs for one matrix, and their constants. Only 16-bit floats have tensor cores to fill large tiles."""
    most_m, most_n, block_k = (128, widest, 64) if dtype.itemsize == 2 else (64, 64, 32)
    if not dtype.is_floating_point:
        most_m, most_n, block_k = 16, 16, 16
    block_m = block_for(m, 16, most_m)
    # With few rows, wide tiles would leave too few programs to fill a GPU.
    block_n = block_for(n, 16, min(most_n, 2 * block_m))
    warps = 8 if block_m * block_n >= 128 * 128 else 4
    tiling = {"BLOCK_M": block_m, "BLOCK_N": block_n, "BLOCK_K": block_k, "num_warps": warps}
    return blocks(m, block_m) * blocks(n, block_n), tiling


def product(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    activation: str | None = None,
    parameters: tuple[float, ...] = (0.0, 0.0, 0.0),
) -> Tensor:
    """Batched as in NumPy. Operands may have any strides, and c broadcasts to the result."""
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.dim() > 1 else ()
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    out = a.new_empty((*batch, *rows, *columns))
    m, n, k = math.prod(rows), math.prod(columns), a.shape[-1]
    a, b = a.expand(*batch, m, k), (b if columns else b[:, None]).expand(*batch, k, n)
    c = None if c is None or beta == 0 else c.expand(out.shape).view(*batch, m, n)
    strides = a.stride(), b.stride(), (0,) * a.dim() if c is None else c.stride()
    programs, tiling = matmul_tiling(m, n, a.dtype)
    launch(
        matmul_kernel, math.prod(batch) * programs, out, a, b, c, m, n, k,
        *collapsed(batch, *(each[:-2] for each in strides)), *(each[-2:] for each in strides),
        _factor(alpha, a.dtype), _factor(beta, a.dtype), parameters, ACTIVATION=activation, **tiling,
    )  # fmt: skip
    return out


def _factor(value: float, dtype: torch.dtype) -> float | None:
    """None for 1. A whole number is an int for an integer type, so that the product need not pass through floats."""
    if value == 1:
        return None
    return int(value) if not dtype.is_floating_point and value.is_integer() and abs(value) < 2**63 else value


def _transposed(x: Tensor, matrix: int, batch: int = 0) -> Tensor:
    x = x.movedim(0, -2) if batch else x
    return x.mT if matrix and x.dim() > 1 else x


@launcher("MatMul", "com.microsoft::FusedMatMulBias")
def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    return product(a, b, bias)


@launcher("com.microsoft::FusedMatMul")
def fused_matmul(
    a: Tensor, b: Tensor, *, alpha: float, transA: int, transB: int, transBatchA: int, transBatchB: int
) -> Tensor:
    return product(_transposed(a, transA, transBatchA), _transposed(b, transB, transBatchB), alpha=alpha)


@launcher("Gemm", since=7)
@launcher("com.microsoft::FusedGemm", dialect="onnxruntime")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    activation: str | None = None,
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Tensor:
    if activation and activation not in ACTIVATIONS:
        raise NotImplementedError(f"no kernel for the activation {activation}")
    parameters = tuple(value or 0.0 for value in (activation_alpha, activation_beta, activation_gamma))
    return product(_transposed(a, transA), _transposed(b, transB), c, alpha, beta, activation or None, parameters)


@launcher("com.microsoft::FusedGemm", dialect="nxrt")
def matmul_bias_relu(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return product(a, b, bias, activation="Relu")

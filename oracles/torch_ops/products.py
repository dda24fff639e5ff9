"""MatMul, Gemm and their fused and grouped forms."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering
from .activations import softplus, thresholded

lowering("MatMul")(lambda a, b: a @ b)
lowering("com.microsoft::FusedMatMulBias")(lambda a, b, bias: a @ b + bias)
lowering("com.microsoft::FusedGemm", dialect="nxrt")(lambda a, b, bias: torch.relu(a @ b + bias))


def _ordered(x: Tensor, transposed: int, batch_transposed: int = 0) -> Tensor:
    x = x.movedim(0, -2) if batch_transposed else x
    return x.mT if transposed and x.dim() > 1 else x


@lowering("Gemm")
def gemm(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Tensor:
    a, b = _ordered(a, transA), _ordered(b, transB)
    shape, rows = (*a.shape[:-1], b.shape[1]), a.shape[:-1].numel()
    addend = (a.new_zeros(()) if c is None else c).expand(shape).reshape(rows, shape[-1])
    if not a.is_floating_point():
        alpha, beta = int(alpha), int(beta)
    return torch.addmm(addend, a.reshape(rows, a.shape[-1]), b, beta=beta, alpha=alpha).reshape(shape)


@lowering("com.microsoft::FusedGemm", dialect="onnxruntime")
def fused_gemm(a: Tensor, b: Tensor, c: Tensor | None = None, **attributes: Any) -> Tensor:
    y = gemm(a, b, c, **{name: attributes[name] for name in ("alpha", "beta", "transA", "transB")})
    alpha, beta, gamma = (attributes[f"activation_{name}"] for name in ("alpha", "beta", "gamma"))
    match attributes["activation"]:
        case "Relu" | "Tanh" | "Sigmoid" | "Softsign" as name:
            return getattr(F, name.lower())(y)
        case "Softplus":
            return softplus(y)
        case "LeakyRelu":
            return F.leaky_relu(y, alpha)
        case "Elu":
            return F.elu(y, alpha)
        case "ThresholdedRelu":
            return thresholded(y, alpha=alpha)
        case "HardSigmoid":
            return (alpha * y + beta).clamp(0, 1)
        case "Selu":
            return gamma * F.elu(y, alpha)
    raise NotImplementedError(f"no fused activation {attributes['activation']}")


@lowering("com.microsoft::FusedMatMul")
def fused_matmul(
    a: Tensor, b: Tensor, *, alpha: float, transA: int, transB: int, transBatchA: int, transBatchB: int
) -> Tensor:
    return alpha * (_ordered(a, transA, transBatchA) @ _ordered(b, transB, transBatchB))


@lowering("com.microsoft::SparseToDenseMatMul")
def sparse_matmul(a: Tensor, b: Tensor, *, alpha: float, transA: int, transB: int) -> Tensor:
    return (alpha if a.is_floating_point() else int(alpha)) * (_ordered(a, transA) @ _ordered(b, transB))


@lowering("GroupedMatMul")
def grouped_matmul(x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None = None, *, transB: int) -> Tensor:
    y = (x[:, None, None] @ _ordered(weights, transB)[groups.long()]).squeeze(2)
    return y if bias is None else y + bias[groups.long()]

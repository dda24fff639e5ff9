"""Activations."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import lowering


@lowering("Softplus")
def softplus(x: Tensor) -> Tensor:
    # By default torch returns x itself from 20 on, which is too soon for float64.
    return F.softplus(x, threshold=40)


@lowering("ThresholdedRelu")
def thresholded(x: Tensor, *, alpha: float) -> Tensor:
    # F.threshold and the shrinks pass a NaN on, where the specification says "otherwise 0".
    return F.threshold(x, alpha, 0.0).masked_fill(x.isnan(), 0)


lowering("Relu")(lambda x: F.relu(x))
lowering("LeakyRelu")(lambda x, *, alpha: F.leaky_relu(x, alpha))
lowering("PRelu")(lambda x, slope: torch.where(x < 0, x * slope, x))
lowering("Elu")(lambda x, *, alpha: F.elu(x, alpha))
lowering("Selu")(lambda x, *, alpha, gamma: gamma * F.elu(x, alpha))
lowering("Celu")(lambda x, *, alpha: F.celu(x, alpha))
lowering("HardSigmoid")(lambda x, *, alpha, beta: F.hardtanh(alpha * x + beta, 0.0, 1.0))
lowering("HardSwish")(lambda x: F.hardswish(x))
lowering("Sigmoid")(lambda x: x.sigmoid())
lowering("Softsign")(lambda x: F.softsign(x))
lowering("Mish")(lambda x: F.mish(x))
lowering("Gelu")(lambda x, *, approximate: F.gelu(x, approximate=approximate))


@lowering("Swish")
def swish(x: Tensor, *, alpha: float) -> Tensor:
    return F.silu(x) if alpha == 1 else x * torch.sigmoid(alpha * x)


@lowering("SwiGLU")
def swiglu(a: Tensor, b: Tensor, *, alpha: float) -> Tensor:
    return swish(a, alpha=alpha) * b


@lowering("GeGLU")
def geglu(a: Tensor, b: Tensor, *, approximate: str) -> Tensor:
    wide = torch.promote_types(a.dtype, torch.float32)
    return (F.gelu(a.to(wide), approximate=approximate) * b).to(a.dtype)


@lowering("Shrink")
def shrink(x: Tensor, *, lambd: float, bias: float) -> Tensor:
    if not x.is_floating_point():
        raise NotImplementedError("torch shrinks only floats")
    if lambd >= 0 and bias in (0, lambd):
        return (F.softshrink(x, lambd) if bias else F.hardshrink(x, lambd)).masked_fill(x.isnan(), 0)
    return torch.where(x < -lambd, x + bias, torch.where(x > lambd, x - bias, 0))

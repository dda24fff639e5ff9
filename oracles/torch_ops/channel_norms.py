"""Norms over channels or chosen axes: batch, instance, group, mean-variance, Lp and local response."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering, torch_dtype
from .normalization import Outputs, widened


@lowering("BatchNormalization")
def batch_norm(x: Tensor, *vectors: Tensor, epsilon: float, momentum: float, output_count: int) -> Outputs:
    wide = widened(x if x.dim() > 1 else x[:, None])
    scale, bias, mean, var = (vector.to(wide.dtype) for vector in vectors)
    if output_count == 1:
        return (F.batch_norm(wide, mean, var, scale, bias, eps=epsilon).reshape(x.shape).to(x.dtype),)
    # torch's own running variance is the unbiased one.
    batch_var, batch_mean = torch.var_mean(wide, (0, *range(2, wide.dim())), correction=0)
    y = torch.batch_norm(wide, scale, bias, None, None, True, 0.0, epsilon, False).reshape(x.shape)
    statistics = torch.lerp(batch_mean, mean, momentum), torch.lerp(batch_var, var, momentum), batch_mean, batch_var
    return y.to(x.dtype), *(statistic.to(vectors[2].dtype) for statistic in statistics)


@lowering("InstanceNormalization")
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    # F.instance_norm refuses a single spatial element.
    return torch.instance_norm(x, scale, bias, None, None, True, 0.0, epsilon, False)


@lowering("GroupNormalization", since=21)
def group_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, stash_type: int) -> Tensor:
    operands = [widened(widened(operand), torch_dtype(stash_type)) for operand in (x, scale, bias)]
    return torch.group_norm(operands[0], num_groups, operands[1], operands[2], epsilon).to(x.dtype)


@lowering("MeanVarianceNormalization")
def mean_variance_norm(x: Tensor, *, axes: Sequence[int], epsilon: float = 1e-9) -> Tensor:
    deviation, mean = torch.std_mean(widened(x), tuple(axes) or None, correction=0, keepdim=True)
    return ((x - mean) / (deviation + epsilon)).to(x.dtype)


@lowering("LpNormalization")
def lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    # F.normalize holds the norm above a floor instead.
    norm = torch.linalg.vector_norm(x, p, axis, True)
    return torch.where(norm == 0, 0, x / norm)


@lowering("LRN")
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    # A window of even size reaches further back in torch, and further forward in ONNX.
    return F.local_response_norm(widened(x).flip(1), size, alpha, beta, bias).flip(1).to(x.dtype)

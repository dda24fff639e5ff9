"""Operators that scale a tensor by its own statistics."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering, torch_dtype

Outputs: TypeAlias = tuple[Tensor, ...]


def _wide(x: Tensor, least: torch.dtype = torch.float32) -> Tensor:
    return x.to(torch.promote_types(x.dtype, least))


@lowering("LayerNormalization")
def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float, stash_type: int
) -> Outputs:
    stash, shape = torch_dtype(stash_type), x.shape[axis:]
    if scale.shape == shape and (bias is None or bias.shape == shape):
        wide_bias = None if bias is None else _wide(bias)
        y, mean, inverse = torch.native_layer_norm(_wide(x), shape, _wide(scale), wide_bias, epsilon)
    else:
        y, mean, inverse = torch.native_layer_norm(_wide(x), shape, None, None, epsilon)
        y = y * scale if bias is None else y * scale + bias
    return y.to(x.dtype), mean.to(stash), inverse.to(stash)


@lowering("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> Outputs:
    stash = torch_dtype(stash_type)
    wide = _wide(_wide(x), stash)
    inverse = (wide.square().mean(tuple(range(axis % x.dim(), x.dim())), True) + epsilon).rsqrt()
    return F.rms_norm(wide, x.shape[axis:], eps=epsilon).to(scale.dtype) * scale, inverse.to(stash)


@lowering("com.microsoft::LayerNormalization")
def contrib_layer_norm(x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float) -> Outputs:
    return tuple(y.to(x.dtype) for y in layer_norm(x, scale, bias, axis=axis, epsilon=epsilon, stash_type=11))


@lowering("com.microsoft::SimplifiedLayerNormalization")
def contrib_rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Outputs:
    return tuple(y.to(x.dtype) for y in rms_norm(x, scale, axis=axis, epsilon=epsilon, stash_type=11))


@lowering("com.microsoft::SkipLayerNormalization")
def skip_layer_norm(
    x: Tensor, skip: Tensor, gamma: Tensor, beta: Tensor | None = None, bias: Tensor | None = None, *, epsilon: float
) -> Outputs:
    summed = x + skip if bias is None else x + skip + bias
    return *layer_norm(summed, gamma, beta, axis=-1, epsilon=epsilon, stash_type=1), summed


@lowering("com.microsoft::SkipSimplifiedLayerNormalization")
def skip_rms_norm(x: Tensor, skip: Tensor, gamma: Tensor, bias: Tensor | None = None, *, epsilon: float) -> Outputs:
    summed = x + skip if bias is None else x + skip + bias
    y, inverse = rms_norm(summed, gamma, axis=-1, epsilon=epsilon, stash_type=1)
    return y, torch.zeros_like(inverse), inverse, summed


@lowering("BatchNormalization")
def batch_norm(x: Tensor, *vectors: Tensor, epsilon: float, momentum: float, output_count: int) -> Outputs:
    wide = _wide(x if x.dim() > 1 else x[:, None])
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
    # F.instance_norm refuses a single spatial element, and torch any empty input.
    return torch.instance_norm(x, scale, bias, None, None, True, 0.0, epsilon, False) if x.numel() else x


@lowering("GroupNormalization", since=21)
def group_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, stash_type: int) -> Tensor:
    operands = [_wide(_wide(operand), torch_dtype(stash_type)) for operand in (x, scale, bias)]
    return torch.group_norm(operands[0], num_groups, operands[1], operands[2], epsilon).to(x.dtype)


@lowering("MeanVarianceNormalization")
def mean_variance_norm(x: Tensor, *, axes: Sequence[int], epsilon: float = 1e-9) -> Tensor:
    deviation, mean = torch.std_mean(_wide(x), tuple(axes) or None, correction=0, keepdim=True)
    return ((x - mean) / (deviation + epsilon)).to(x.dtype)


@lowering("LpNormalization")
def lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    # F.normalize holds the norm above a floor instead.
    norm = torch.linalg.vector_norm(x, p, axis, True)
    return torch.where(norm == 0, 0, x / norm)


@lowering("LRN")
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    # A window of even size reaches further back in torch, and further forward in ONNX.
    return F.local_response_norm(_wide(x).flip(1), size, alpha, beta, bias).flip(1).to(x.dtype)

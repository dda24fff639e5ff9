"""Layer and RMS norms."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering, torch_dtype

Outputs: TypeAlias = tuple[Tensor, ...]


def widened(x: Tensor, least: torch.dtype = torch.float32) -> Tensor:
    return x.to(torch.promote_types(x.dtype, least))


@lowering("LayerNormalization")
def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float, stash_type: int
) -> Outputs:
    stash, shape = torch_dtype(stash_type), x.shape[axis:]
    if scale.shape == shape and (bias is None or bias.shape == shape):
        wide_bias = None if bias is None else widened(bias)
        y, mean, inverse = torch.native_layer_norm(widened(x), shape, widened(scale), wide_bias, epsilon)
    else:
        y, mean, inverse = torch.native_layer_norm(widened(x), shape, None, None, epsilon)
        y = y * scale if bias is None else y * scale + bias
    return y.to(x.dtype), mean.to(stash), inverse.to(stash)


@lowering("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> Outputs:
    stash = torch_dtype(stash_type)
    wide = widened(widened(x), stash)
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

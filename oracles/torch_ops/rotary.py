"""RotaryEmbedding, as a product of complex numbers."""

import torch
from torch import Tensor

from ..lowering import lowering
from .attention_core import merge_heads, split_heads


def rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """x is [batch, head, position, channel]; cos and sin are [batch, position, pair]."""
    pairs = cos.shape[-1]
    turning, rest = x.split((2 * pairs, x.shape[-1] - 2 * pairs), -1)
    axis = -1 if interleaved else -2
    points = torch.complex(*turning.float().unflatten(-1, (pairs, 2) if interleaved else (2, pairs)).unbind(axis))
    turned = points * torch.complex(cos.float(), sin.float()).unsqueeze(1)
    return torch.cat((torch.stack((turned.real, turned.imag), axis).flatten(-2).to(x.dtype), rest), -1)


@lowering("RotaryEmbedding")
def rotary(
    x: Tensor, cos: Tensor, sin: Tensor, position_ids: Tensor | None = None, *, interleaved: int, num_heads: int
) -> Tensor:
    if position_ids is not None:
        cos, sin = cos[position_ids], sin[position_ids]
    if x.dim() == 4:
        return rotated(x, cos, sin, interleaved)
    return merge_heads(rotated(split_heads(x, num_heads), cos, sin, interleaved))


@lowering("com.microsoft::RotaryEmbedding")
def contrib_rotary(
    x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, *, interleaved: int, num_heads: int
) -> Tensor:
    if x.numel() == 0:
        return x
    if positions.dim() < 2:
        positions = positions.reshape(1, 1) + torch.arange(x.shape[-2])
    return rotary(
        x, cos, sin, positions, interleaved=interleaved, num_heads=num_heads or x.shape[-1] // cos.shape[1] // 2
    )

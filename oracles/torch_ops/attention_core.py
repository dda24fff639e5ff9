"""What the attention lowerings share. Here a tensor is laid out as [batch, head, position, channel]."""

import torch
from torch import Tensor
from torch.nn import functional as F


def split_heads(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(2, (heads, x.shape[2] // heads)).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def appended(past: Tensor | None, new: Tensor) -> Tensor:
    return new if past is None else torch.cat((past, new), 2)


def for_heads(x: Tensor, heads: int) -> Tensor:
    return x if x.shape[1] == heads else x.repeat_interleave(heads // x.shape[1], 1)


def scores_of(query: Tensor, key: Tensor, scale: float | None, softcap: float = 0.0) -> Tensor:
    """For what scaled_dot_product_attention does not show or cannot do."""
    scores = query @ for_heads(key, query.shape[1]).mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    return torch.tanh(scores / softcap) * softcap if softcap else scores


def weights_of(scores: Tensor) -> Tensor:
    return torch.softmax(scores, -1).masked_fill(scores.isneginf().all(-1, keepdim=True), 0)


def fused(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float | None) -> Tensor:
    grouped = query.shape[1] != key.shape[1]
    return F.scaled_dot_product_attention(query, key, value, bias, scale=scale, enable_gqa=grouped)

"""TensorScatter, LinearAttention and CausalConvWithState."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering
from .attention_core import for_heads, merge_heads, split_heads


@lowering("TensorScatter")
def tensor_scatter(cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int) -> Tensor:
    result, axis = cache.clone(), axis % cache.dim() - 1
    for entry, old, new in zip(range(len(cache)), result, update):
        for row in range(new.shape[axis]):
            target = (row + (0 if starts is None else int(starts[entry]))) % old.shape[axis]
            old.select(axis, target).copy_(new.select(axis, row))
    return result


@lowering("LinearAttention")
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    scale: float,
    v_num_heads: int = 0,
) -> tuple[Tensor, ...]:
    states, heads = v_num_heads or kv_num_heads, v_num_heads or q_num_heads
    queries = for_heads(split_heads(query.float(), q_num_heads), heads)
    keys, values = for_heads(split_heads(key.float(), kv_num_heads), states), split_heads(value.float(), states)
    batch, _, length, size = keys.shape
    state = torch.zeros(batch, states, size, values.shape[3]) if past is None else past.float()
    history = torch.zeros(batch, states, length, *state.shape[2:])
    for at in range(length):
        if decay is not None:
            state = state * split_heads(decay.float(), states)[:, :, at, :, None].exp()
        update = values[:, :, at]
        if beta is not None:
            update = beta[:, at, :, None].float() * (update - torch.einsum("bhkv,bhk->bhv", state, keys[:, :, at]))
        history[:, :, at] = state = state + torch.einsum("bhk,bhv->bhkv", keys[:, :, at], update)
    result = torch.einsum("bhtk,bhtkv->bhtv", queries, for_heads(history, heads)) * (scale or size**-0.5)
    state_dtype = (query if past is None else past).dtype
    return merge_heads(result).to(query.dtype), state.to(state_dtype), history.transpose(1, 2).to(state_dtype)


@lowering("CausalConvWithState")
def causal_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> tuple[Tensor, Tensor]:
    samples = torch.cat((x.new_zeros(*x.shape[:2], (weight.shape[2] - 1) * dilation) if past is None else past, x), 2)
    result = F.conv1d(samples, weight, bias, dilation=dilation, groups=x.shape[1]) if x.numel() else x
    return result if activation == "none" else F.silu(result), samples[:, :, x.shape[2] :]

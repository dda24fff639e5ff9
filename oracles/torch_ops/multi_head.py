"""com.microsoft MultiHeadAttention and Attention."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ...engine.ops.attention_core import padded
from ..lowering import lowering
from .attention_core import fused, merge_heads, scores_of, split_heads


def _hidden_keys(mask: Tensor, batch: int, length: int, total: int) -> Tensor:
    if mask.dim() in (2, 3):
        return (mask if mask.dim() == 3 else mask.unsqueeze(1)).unsqueeze(1) == 0
    if mask[batch:].tolist() == [entry * step for step in (length, total) for entry in range(batch + 1)]:
        mask = mask[:batch]
    if mask.shape not in ((batch,), (2 * batch,)):
        raise NotImplementedError("masks of rank 4, and offsets other than those of the padded batch")
    ends, starts = F.pad(mask, (0, 2 * batch - len(mask))).reshape(2, batch, 1, 1, 1)
    return (torch.arange(total) >= ends) | (torch.arange(total) < starts)


def _histories(cache: Tensor, indirection: Tensor, start: int) -> Tensor:
    by_beam = cache[:, :, :start].unflatten(0, indirection.shape[:2])
    index = indirection[:, :, None, :start, None].long().expand_as(by_beam)
    return torch.cat((by_beam.gather(1, index).flatten(0, 1), cache[:, :, start:]), 2)


def _attended(
    projections: Sequence[Tensor],
    mask: Tensor | None,
    score_bias: Tensor | None,
    pasts: Sequence[Tensor] | None,
    used: Tensor | None,
    attributes: dict[str, Any],
    indirection: Tensor | None = None,
) -> tuple[Tensor, ...]:
    query, *presents = projections
    start = 0 if pasts is None else pasts[0].shape[2] if used is None else int(used)
    total = start + presents[0].shape[2]
    if pasts is not None:
        presents = [torch.cat((past[:, :, :start], new, past[:, :, total:]), 2) for past, new in zip(pasts, presents)]
    key, value = (present[:, :, :total] for present in presents)
    if indirection is not None:
        key, value = (_histories(x, indirection, start) for x in (key, value))
    bias = query.new_zeros(*query.shape[:3], total)
    if score_bias is not None:
        bias += score_bias
    if mask is not None:
        hidden = _hidden_keys(mask, len(query), query.shape[2], total)
        bias += torch.where(hidden, attributes["mask_filter_value"], 0.0).to(bias.dtype)
    if attributes["unidirectional"]:
        bias.masked_fill_(torch.ones(bias.shape[2:], dtype=torch.bool).triu(start + 1), -torch.inf)
    scale = attributes["scale"] or None
    return merge_heads(fused(query, key, value, bias, scale)), *presents, scores_of(query, key, scale) + bias


@lowering("com.microsoft::MultiHeadAttention")
def multi_head(*inputs: Any, **attributes: Any) -> tuple[Tensor, ...]:
    query, key, value, bias, mask, score_bias, past_key, past_value, used, indirection = padded(inputs, 10)
    if indirection is not None and used is None:
        raise NotImplementedError("cache_indirection without a shared buffer")
    if key is None:
        query, key, value = query.movedim(3, 0).flatten(3)
    elif value is None:
        key, value = key.movedim(3, 0).flatten(3)
    operands = [query, key, value]
    if bias is not None:
        parts = bias.tensor_split((query.shape[2], 2 * query.shape[2]))
        operands = [x + part if x.dim() == 3 else x for x, part in zip(operands, parts)]
    projections = [split_heads(x, attributes["num_heads"]) if x.dim() == 3 else x for x in operands]
    pasts = None if past_key is None else (past_key, past_value)
    return _attended(projections, mask, score_bias, pasts, used, attributes, indirection)


@lowering("com.microsoft::Attention")
def projected(*inputs: Any, **attributes: Any) -> tuple[Tensor, ...]:
    x, weights, bias, mask, past, score_bias, used = padded(inputs, 7)
    if attributes["do_rotary"]:
        raise NotImplementedError("do_rotary")
    parts = F.linear(x, weights.T, bias).split(attributes["qkv_hidden_sizes"] or weights.shape[1] // 3, 2)
    projections = [split_heads(part, attributes["num_heads"]) for part in parts]
    result, key, value, _ = _attended(projections, mask, score_bias, past, used, attributes)
    return (result, torch.stack((key, value))) if key.shape == value.shape else (result,)

"""com.microsoft GroupQueryAttention, one batch entry at a time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ...engine.ops.attention_core import padded
from ..lowering import lowering
from .attention_core import for_heads, fused, merge_heads, scores_of, split_heads, weights_of
from .rotary import rotated


def _resident(seen: int, capacity: int, attributes: dict[str, Any]) -> int:
    """How many of the tokens seen the cache still holds."""
    while attributes["sliding_window_cache"] and seen > capacity:
        seen -= capacity - attributes["local_window_size"] + 1
    return seen


def _stored(x: Tensor, scale: Tensor | None, bits: int) -> Tensor:
    """New rows in the format of the cache."""
    if scale is None:
        return x
    steps = x.float() / scale.reshape(-1, 1, min(scale.numel(), x.shape[3]))
    if bits == 8:
        return steps.round().clamp(-128, 127).to(torch.int8)
    low, high = (steps.round().clamp(-8, 7) + 8).to(torch.uint8).unflatten(3, (x.shape[3] // 2, 2)).unbind(4)
    return low | high << 4


def _loaded(cache: Tensor, scale: Tensor | None, bits: int, dtype: torch.dtype) -> Tensor:
    if scale is None:
        return cache
    levels = cache.float() if bits == 8 else torch.stack((cache % 16, cache // 16), 4).flatten(3).float() - 8
    return (levels * scale.reshape(-1, 1, min(scale.numel(), levels.shape[3]))).to(dtype)


def _attend(
    query: Tensor, key: Tensor, value: Tensor, start: int, bias: Tensor, sink: Tensor | None, attributes: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    """The output and the scores of one entry, whose first query stands at key number `start`."""
    visible = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool)
    if attributes["causal"]:
        visible = visible.tril(start)
    if attributes["local_window_size"] >= 0:
        visible = visible.triu(start - attributes["local_window_size"] + 1)
    bias = bias.masked_fill(~visible, -torch.inf)
    scale = attributes["scale"] or None
    scores = scores_of(query, key, scale, attributes["softcap"]) + bias
    if sink is None:
        weights = weights_of(scores)
    else:
        weights = weights_of(torch.cat((sink.reshape(1, -1, 1, 1).expand(*scores.shape[:3], 1), scores), -1))[..., 1:]
    plain = sink is None and not attributes["softcap"]
    output = fused(query, key, value, bias, scale) if plain else weights @ for_heads(value, query.shape[1])
    return output, weights if attributes["qk_output"] == 2 else scores


@lowering("com.microsoft::GroupQueryAttention")
def group_query(*inputs: Any, **attributes: Any) -> tuple[Tensor, ...]:
    given = padded(inputs, 17)
    query, key, value, past_key, past_value, seqlens, total, cos, sin, position_ids, bias, sink, *rest, counts = given
    scales, norm, bits = rest[:2], rest[2], attributes["kv_cache_bit_width"]
    if norm is not None:
        raise NotImplementedError("Q/K normalization")
    if bits and (past_key is None or past_key.dtype != (torch.int8 if bits == 8 else torch.uint8)):
        raise NotImplementedError("quantized caches other than a past of int8 or of 4-bit pairs")
    heads, groups = attributes["num_heads"], attributes["kv_num_heads"]
    if key is None:
        query, key, value = split_heads(query, heads + 2 * groups).split((heads, groups, groups), 1)
    else:
        query, key, value = split_heads(query, heads), split_heads(key, groups), split_heads(value, groups)
    batch, _, length, _ = query.shape
    total, ends = int(total), seqlens.long() + 1
    starts = ends - (ends.clamp(max=length) if counts is None else counts)
    if attributes["do_rotary"]:
        positions = starts.unsqueeze(1) + torch.arange(length)
        if position_ids is not None:
            positions = positions + position_ids[0, 0] if length == total and counts is None else position_ids
        query, key = (
            rotated(x, cos[positions], sin[positions], attributes["rotary_interleaved"]) if x.numel() else x
            for x in (query, key)
        )
    key, value = (_stored(x, scale, bits) for x, scale in zip((key, value), scales))
    if past_key is None:
        past_key, past_value = key[:, :, :0], value[:, :, :0]
    if sink is None and attributes["smooth_softmax"] == 1:
        sink = query.new_zeros(heads)
    bias = (query.new_zeros(()) if bias is None else bias).expand(batch, heads, length, total)
    capacity = past_key.shape[2]
    rows = capacity if attributes["sliding_window_cache"] else max(capacity, total)
    results = []
    for entry, (start, end) in enumerate(zip(starts.tolist(), ends.tolist())):
        held, kept = _resident(start, capacity, attributes), _resident(end, capacity, attributes)
        # With no new keys, the past holds those of this step too.
        taken = held if key.shape[2] else end
        caches = [
            torch.cat((past[entry, None, :, :taken], new[entry, None, :, : end - start]), 2)
            for past, new in ((past_key, key), (past_value, value))
        ]
        own_bias = bias[entry, None, :, :, start - held : end]
        keys, values = (_loaded(cache, scale, bits, query.dtype) for cache, scale in zip(caches, scales))
        output, scores = _attend(query[entry, None], keys, values, held, own_bias, sink, attributes)
        presents = (F.pad(cache[:, :, -kept:], (0, 0, 0, rows - kept)) for cache in caches)
        results.append((merge_heads(output), *presents, F.pad(scores, (start - held, total - end))))
    return tuple(torch.cat(parts) for parts in zip(*results))

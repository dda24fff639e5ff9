"""The standard Attention, and com.microsoft FusedAttention."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering, torch_dtype
from .attention_core import appended, for_heads, fused, merge_heads, scores_of, split_heads, weights_of


def _band(length: int, total: int, offset: int, attributes: dict[str, Any]) -> Tensor:
    visible = torch.ones(length, total, dtype=torch.bool)
    if attributes["is_causal"]:
        visible = visible.tril(offset)
    if (right := attributes.get("right_window_size", -1)) >= 0:
        visible = visible.tril(offset + right)
    if (left := attributes.get("left_window_size", -1)) >= 0:
        visible = visible.triu(offset - left)
    return visible


@lowering("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    version: int,
    **attributes: Any,
) -> tuple[Tensor, ...]:
    flat = query.dim() == 3
    if flat:
        query = split_heads(query, attributes["q_num_heads"])
        key, value = (split_heads(x, attributes["kv_num_heads"]) for x in (key, value))
    key, value = appended(past_key, key), appended(past_value, value)
    (batch, heads, length, _), total = query.shape, key.shape[2]
    bias = query.new_zeros(batch, heads, length, total)
    if mask is not None:
        mask = mask if mask.is_floating_point() else torch.where(mask, 0.0, -torch.inf).to(query.dtype)
        bias += F.pad(mask, (0, total - mask.shape[-1]), value=-torch.inf) if version >= 24 and mask.dim() else mask
    for entry in range(batch):
        count = total if lengths is None else int(lengths[entry])
        offset = count - length if lengths is not None else 0 if past_key is None else past_key.shape[2]
        bias[entry].masked_fill_(~_band(length, total, offset, attributes), -torch.inf)
        bias[entry, ..., count:] = -torch.inf
    scale, softcap, precision = attributes["scale"], attributes["softcap"], attributes["softmax_precision"]
    stages = [scores_of(query, key, scale), scores_of(query, key, scale, softcap)]
    stages.append(stages[1] + bias)
    stages.append(weights_of(stages[2].to(torch_dtype(precision) if precision else query.dtype)).to(query.dtype))
    values = value.to(query.dtype)
    result = stages[3] @ for_heads(values, heads) if softcap or precision else fused(query, key, values, bias, scale)
    return merge_heads(result) if flat else result, key, value, stages[attributes["qk_matmul_output_mode"]]


@lowering("com.microsoft::FusedAttention")
def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, *, k_transposed: int, scale: float
) -> Tensor:
    batch = torch.broadcast_shapes(*(x.shape[:-2] for x in (query, key, value)))
    query, key, value = (x.expand(*batch, -1, -1) for x in (query, key.mT if k_transposed else key, value))
    mask = None if mask is None else mask.expand(*query.shape[:-1], key.shape[-2])
    return F.scaled_dot_product_attention(query, key, value, mask, scale=scale)

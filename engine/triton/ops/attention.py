"""Attention in the default domain, and com.microsoft's MultiHeadAttention, Attention and FusedAttention."""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import TILE, blocks, broadcast_shape, integers, launch
from ..tiles import own_indices
from .arithmetic import binary
from .attention_core import Stage, append, attend, joined
from .layout import dense
from .products import product
from .rotary import split_heads


@launcher("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    is_causal: int,
    scale: float | None,
    softcap: float,
    qk_matmul_output_mode: int,
    left_window_size: int = -1,
    right_window_size: int = -1,
    output_names: tuple[str, ...],
) -> tuple[Tensor | None, ...]:
    q = split_heads(query, q_num_heads)
    k = joined(past_key, split_heads(key, kv_num_heads), any(output_names[1:2]))
    v = joined(past_value, split_heads(value, kv_num_heads), any(output_names[2:3]))
    batch, heads, tokens, _ = q.shape
    out = q.new_empty((batch, heads, tokens, v.shape[3]) if query.dim() == 4 else (batch, tokens, heads * v.shape[3]))
    scores = attend(
        split_heads(out, heads),
        q,
        k,
        v,
        scale=scale,
        softcap=softcap,
        mask=mask,
        # A short mask hides the keys that it does not reach.
        longest=mask.shape[-1] if mask is not None and mask.dim() and mask.shape[-1] != 1 else None,
        lengths=lengths,
        offsets=lengths,
        offset=-tokens if lengths is not None else 0 if past_key is None else past_key.shape[2],
        left=left_window_size,
        right=0 if is_causal else right_window_size,
        stage=Stage(qk_matmul_output_mode) if any(output_names[3:]) else None,
    )
    return out, k, v, scores


@triton.jit
def padding_kernel(out, flags, ends, starts, count, keys, filler, BLOCK: tl.constexpr):
    """0 for a key that its flag, or its batch entry's range, keeps. `filler` for any other."""
    index = own_indices(BLOCK)
    inside = index < count
    if flags is not None:
        kept = tl.load(flags + index, inside) > 0
    else:
        kept = index % keys < tl.load(ends + index // keys, inside)
        if starts is not None:
            kept = kept & (index % keys >= tl.load(starts + index // keys, inside))
    tl.store(out + index, tl.where(kept, 0.0, filler), inside)


def _padding(mask: Tensor | None, batch: int, keys: int, filler: float) -> Tensor | None:
    """A contrib operator's mask, as something to add to the scores."""
    if mask is None:
        return None
    if mask.dim() > 3 or (mask.dim() == 1 and len(mask) not in (batch, 2 * batch)):
        raise NotImplementedError(f"no kernel for a mask of shape {list(mask.shape)}")
    out = mask.new_empty((batch, 1, mask.shape[1] if mask.dim() == 3 else 1, keys), dtype=torch.float32)
    sources = (mask, None, None) if mask.dim() > 1 else (None, mask, mask[batch:] if len(mask) > batch else None)
    launch(padding_kernel, blocks(out.numel(), TILE), out, *sources, out.numel(), keys, filler, BLOCK=TILE)
    return out


def _cache_rows(past: Tensor | None, used: Tensor | None, new: Tensor) -> tuple[int, int]:
    """Where the new rows go, and how many the present has. With `used`, past and present are one buffer's size."""
    capacity = 0 if past is None else past.shape[-2]
    return (capacity, capacity + new.shape[2]) if used is None else (integers(used)[0], capacity)


def _attend_heads(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    past_length: int,
    attributes: dict[str, Any],
    stage: Stage | None = None,
) -> tuple[Tensor, Tensor | None]:
    batch, heads, tokens, _ = q.shape
    out = q.new_empty((batch, tokens, heads * v.shape[3]))
    scores = attend(
        split_heads(out, heads),
        q,
        k,
        v,
        scale=attributes["scale"] or None,
        mask=bias,
        padding=_padding(mask, batch, k.shape[2], attributes["mask_filter_value"]),
        offset=past_length,
        right=0 if attributes["unidirectional"] else -1,
        stage=stage,
    )
    return out, scores


@launcher("com.microsoft::MultiHeadAttention")
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    cache_indirection: Tensor | None = None,
    *,
    output_names: tuple[str, ...],
    **attributes: Any,
) -> tuple[Tensor | None, ...]:
    if cache_indirection is not None:
        raise NotImplementedError("no kernel for cache_indirection")
    heads = attributes["num_heads"]
    if key is None:
        parts = [part.transpose(1, 2) for part in query.unbind(3)]
    elif value is None:
        parts = [split_heads(query, heads), *(part.transpose(1, 2) for part in key.unbind(3))]
    else:
        parts = [split_heads(part, heads) for part in (query, key, value)]
    if bias is not None:
        # Keys and values that come split into heads have had their bias.
        biased = 1 if key is not None and key.dim() == 4 else 3
        pieces = bias.split([heads * part.shape[3] for part in parts])
        parts[:biased] = (binary("Add", x, piece.view(heads, 1, -1)) for x, piece in zip(parts[:biased], pieces))
    q, k, v = parts
    start, rows = _cache_rows(past_key, past_sequence_length, k)
    present = [k, v]
    if past_key is not None or any(output_names[1:3]):
        pairs = (past_key, k), (past_value, v)
        present = [append(new.new_empty((*new.shape[:2], rows, new.shape[3])), past, new, start) for past, new in pairs]
    k, v = (cache[:, :, : start + k.shape[2]] for cache in present)
    stage = Stage.MASKED if any(output_names[3:]) else None
    out, scores = _attend_heads(q, k, v, mask, attention_bias, start, attributes, stage)
    return out, *present, scores


@launcher("com.microsoft::Attention")
def projecting_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    *,
    output_names: tuple[str, ...],
    **attributes: Any,
) -> tuple[Tensor | None, ...]:
    if attributes["do_rotary"]:
        raise NotImplementedError("no kernel for this operator's do_rotary")
    widths = attributes["qkv_hidden_sizes"] or [weights.shape[1] // 3] * 3
    q, k, v = (split_heads(part, attributes["num_heads"]) for part in product(x, weights, bias).split(widths, 2))
    start, rows = _cache_rows(past, past_sequence_length, k)
    present = None
    if any(output_names[1:]):
        present = x.new_empty((2, *k.shape[:2], rows, k.shape[3]))
        for at, new in enumerate((k, v)):
            append(present[at], None if past is None else past[at], new, start)
        k, v = present[:, :, :, : start + k.shape[2]]
    return _attend_heads(q, k, v, mask, attention_bias, start, attributes)[0], present


@launcher("com.microsoft::FusedAttention")
def fused_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, *, scale: float, k_transposed: int
) -> Tensor:
    k = k.mT if k_transposed else k
    batch = broadcast_shape(*(x.shape[:-2] for x in (q, k, v, mask) if x is not None))

    def stacked(x: Tensor, matrix: tuple[int, ...] | None = None) -> Tensor:
        matrix = matrix or x.shape[-2:]
        return dense(x.expand(*batch, *matrix)).view(math.prod(batch), 1, *matrix)

    out = q.new_empty((*batch, q.shape[-2], v.shape[-1]))
    addend = None if mask is None else stacked(mask, (q.shape[-2], k.shape[-2]))
    attend(stacked(out), stacked(q), stacked(k), stacked(v), scale=scale, mask=addend)
    return out

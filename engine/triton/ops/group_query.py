"""com.microsoft GroupQueryAttention."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import TILE, blocks, integers, launch
from ..tiles import own_indices
from .attention_core import Stage, append, attend
from .rotary import rotate, split_heads


@triton.jit
def token_counts_kernel(before, after, last_indices, new_counts, count, tokens, BLOCK: tl.constexpr):
    """Each batch entry's tokens before and after this step. A first prompt may be shorter than its padded row."""
    batch = own_indices(BLOCK)
    inside = batch < count
    length = tl.load(last_indices + batch, inside) + 1
    new = tl.minimum(length, tokens) if new_counts is None else tl.load(new_counts + batch, inside)
    tl.store(before + batch, length - new, inside)
    tl.store(after + batch, length, inside)


@launcher("com.microsoft::GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    seqlens_k: Tensor,
    total_sequence_length: Tensor,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    position_ids: Tensor | None = None,
    attention_bias: Tensor | None = None,
    head_sink: Tensor | None = None,
    *later_inputs: Tensor | None,
    num_heads: int,
    kv_num_heads: int,
    causal: int,
    do_rotary: int,
    rotary_interleaved: int,
    local_window_size: int,
    sliding_window_cache: int,
    smooth_softmax: int,
    scale: float,
    softcap: float,
    qk_output: int,
) -> tuple[Tensor | None, ...]:
    *scales_and_norms, query_seqlens = (*later_inputs, *[None] * 5)[:5]
    if sliding_window_cache or any(each is not None for each in scales_and_norms):
        raise NotImplementedError("no kernel for windowed or quantized caches, or for Q/K normalization")
    if key is None or value is None:
        q, k, v = split_heads(query, num_heads + 2 * kv_num_heads).split([num_heads, kv_num_heads, kv_num_heads], 1)
    elif key.shape[1] == 0:
        raise NotImplementedError("no kernel for attention over another layer's cache")
    else:
        q, k, v = split_heads(query, num_heads), split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    batch, _, tokens, size = q.shape
    [total] = integers(total_sequence_length)
    before, after = torch.empty_like(seqlens_k), torch.empty_like(seqlens_k)
    launch(token_counts_kernel, blocks(batch, TILE), before, after, seqlens_k, query_seqlens, batch, tokens, BLOCK=TILE)

    if do_rotary and cos is not None and sin is not None:
        positions, counting = before[:, None], True
        if position_ids is not None:
            # On a first prompt, the first id is where the whole batch starts counting.
            counting = tokens == total and query_seqlens is None
            positions = position_ids[:1, :1] if counting else position_ids
        q, k = (
            rotate(x.new_empty(x.shape), x, cos, sin, cos.shape[1], rotary_interleaved, positions, counting)
            for x in (q, k)
        )

    rows = max(total, 0 if past_key is None else past_key.shape[2])
    present_key, present_value = (
        append(query.new_empty((batch, kv_num_heads, rows, size)), past, new, before)
        for past, new in ((past_key, k), (past_value, v))
    )
    out = query.new_empty((batch, tokens, num_heads * size))
    scores = attend(
        split_heads(out, num_heads),
        q,
        present_key[:, :, :total],
        present_value[:, :, :total],
        scale=scale or None,
        softcap=softcap,
        mask=attention_bias,
        sinks=query.new_zeros(num_heads) if head_sink is None and smooth_softmax == 1 else head_sink,
        # This window counts the token's own key, so one of 0 leaves nothing to see.
        lengths=torch.zeros_like(after) if local_window_size == 0 else after,
        offsets=before,
        left=max(local_window_size - 1, -1),
        right=0 if causal else -1,
        stage=(None, Stage.MASKED, Stage.WEIGHTS)[qk_output],
    )
    return out, present_key, present_value, scores

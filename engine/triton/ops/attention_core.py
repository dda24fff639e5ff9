"""The kernels behind every attention operator. Here a tensor is a view as [batch, head, position, channel]."""

import math
from enum import IntEnum

import triton
import triton.language as tl
from torch import Tensor

from ..launch import TILE, bits, block_for, blocks, launch, strides_of
from ..tiles import INFINITY, dot, finite_or_zero, load, narrow, own_indices, store, tanh, widen

LARGEST_HEAD = 256
"""A tile holds whole heads."""


class Stage(IntEnum):
    """Where on their way to the softmax the scores are shown."""

    SCALED = 0
    CAPPED = 1
    MASKED = 2
    WEIGHTS = 3


@triton.jit
def attention_kernel(
    out, out_strides, q, q_strides, k, k_strides, v, v_strides, mask, mask_strides, padding, padding_strides,
    sinks, scores, lengths, offsets, offset, left, right, scale, softcap,
    groups, group_size, tokens, keys, longest, size, value_size,
    STAGE: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr, BLOCK_V: tl.constexpr,
):  # fmt: skip
    """Online softmax. A tile's rows hold all the query heads of a group, which so share one pass over its keys."""
    tiles = (tokens * group_size + BLOCK_M - 1) // BLOCK_M
    # Under a causal mask the last tile has the most work, so it starts first.
    first_row = (tiles - 1 - tl.program_id(0) % tiles) * BLOCK_M
    batch = (tl.program_id(0) // tiles // groups).to(tl.int64)
    group = (tl.program_id(0) // tiles % groups).to(tl.int64)
    row = first_row + tl.arange(0, BLOCK_M)[:, None]
    head, token = group * group_size + row % group_size, (row // group_size).to(tl.int64)
    live = token < tokens
    channel, value_channel = tl.arange(0, BLOCK_D), tl.arange(0, BLOCK_V)[None, :]
    q += batch * q_strides[0] + head * q_strides[1] + token * q_strides[2] + channel[None, :] * q_strides[3]
    k += batch * k_strides[0] + group * k_strides[1] + channel[:, None].to(tl.int64) * k_strides[3]
    v += batch * v_strides[0] + group * v_strides[1] + value_channel * v_strides[3]
    query = tl.load(q, live & (channel[None, :] < size), other=0.0)

    # Some row sees each key in [begin, end), and every row sees those in [begin, clear).
    length = longest if lengths is None else tl.minimum(tl.load(lengths + batch).to(tl.int32), longest)
    before = offset if offsets is None else tl.load(offsets + batch).to(tl.int32) + offset
    position, first_position = before + row // group_size, before + first_row // group_size
    begin, clear, end = 0, length, length
    if right is not None:
        clear = tl.minimum(length, first_position + right + 1)
        end = tl.minimum(length, before + (first_row + BLOCK_M - 1) // group_size + right + 1)
    clear = tl.maximum(clear, 0) // BLOCK_N * BLOCK_N
    if left is not None:
        begin = tl.maximum(first_position - left, 0) // BLOCK_N * BLOCK_N
        clear = begin

    peak = tl.full((BLOCK_M, 1), float("-inf"), tl.float32) if sinks is None else load(sinks + head, live)
    total = tl.full((BLOCK_M, 1), 0.0 if sinks is None else 1.0, tl.float32)
    result = tl.full((BLOCK_M, BLOCK_V), 0.0, tl.float32)
    # Sweep 0 takes the keys that all rows see, sweep 1 the others, and sweep 2 writes out the scores.
    for sweep in tl.static_range(2 if scores is None else 3):
        low = begin if sweep == 0 else clear if sweep == 1 else 0
        high = clear if sweep == 0 else end if sweep == 1 else keys
        for start in range(low, high, BLOCK_N):
            key = start + tl.arange(0, BLOCK_N)
            wide_key = key.to(tl.int64)
            stored = key < (keys if sweep == 2 else length)
            key_tile = tl.load(k + wide_key[None, :] * k_strides[2], stored[None, :] & (channel[:, None] < size), 0.0)
            scaled = dot(query, key_tile, None) * scale
            capped = scaled if softcap is None else tanh(scaled / softcap) * softcap
            logits = capped
            present = live & (key[None, :] < length)
            if mask is not None:
                logits += _addend(mask, mask_strides, batch, head, token, wide_key[None, :], present)
            if padding is not None:
                logits += _addend(padding, padding_strides, batch, head, token, wide_key[None, :], present)
            if sweep > 0:
                visible = key[None, :] < length
                if left is not None:
                    visible = visible & (key[None, :] >= position - left)
                if right is not None:
                    visible = visible & (key[None, :] <= position + right)
                logits = tl.where(visible, logits, -INFINITY)

            if sweep < 2:
                higher = tl.maximum(peak, tl.max(logits, 1, keep_dims=True))
                shift = finite_or_zero(higher)
                weights, fading = tl.exp(logits - shift), tl.exp(peak - shift)
                peak, total = higher, total * fading + tl.sum(weights, 1, keep_dims=True)
                values = tl.load(
                    v + wide_key[:, None] * v_strides[2], stored[:, None] & (value_channel < value_size), 0.0
                )
                if values.dtype == query.dtype:
                    result = dot(narrow(weights, values.dtype), values, result * fading)
                else:
                    result = dot(weights, widen(values), result * fading)
            else:
                shown = scaled if STAGE == 0 else capped if STAGE == 1 else logits
                if STAGE == 3:
                    shown = _normalized(tl.exp(logits - finite_or_zero(peak)), total)
                score_row = (batch * groups * group_size + head) * tokens + token
                store(scores + score_row * keys + key[None, :], shown, live & stored[None, :])

    out += batch * out_strides[0] + head * out_strides[1] + token * out_strides[2] + value_channel
    store(out, _normalized(result, total), live & (value_channel < value_size))


@triton.jit
def _addend(mask, strides, batch, head, token, key, present):
    entry = load(mask + batch * strides[0] + head * strides[1] + token * strides[2] + key * strides[3], present)
    return tl.where(entry, 0.0, -INFINITY) if mask.dtype.element_ty == tl.int1 else entry.to(tl.float32)


@triton.jit
def _normalized(x, total):
    """A row that sees no key gives zeros."""
    return x / tl.where(total == 0, 1.0, total)


def attend(
    out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    softcap: float = 0.0,
    mask: Tensor | None = None,
    padding: Tensor | None = None,
    sinks: Tensor | None = None,
    longest: int | None = None,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    offset: int = 0,
    left: int = -1,
    right: int = -1,
    stage: Stage | None = None,
) -> Tensor | None:
    """Fills `out`, and returns the scores if there is a `stage`.

    In batch entry b, the keys from `longest` or `lengths[b]` on are hidden, and token t lies at the position
    offsets[b] + offset + t. It sees `left` keys before that and `right` after, or all for -1. `mask` and `padding` are
    added to the scores; a boolean one hides where it is false.
    """
    batch, heads, tokens, size = q.shape
    groups, keys, value_size = v.shape[1:]
    if max(size, value_size) > LARGEST_HEAD:
        raise NotImplementedError(f"no kernel for heads of more than {LARGEST_HEAD} channels")
    longest = keys if longest is None else longest
    scores = None if stage is None else q.new_empty((batch, heads, tokens, keys))
    group_size, masked = heads // max(groups, 1), (batch, heads, tokens, longest)
    block_d, block_v = (block_for(each, 16, LARGEST_HEAD) for each in (size, value_size))
    roomy = max(q.element_size(), v.element_size()) == 2 and max(block_d, block_v) <= 128
    block_m, block_n = block_for(tokens * group_size, 16, 128 if roomy else 32), 64 if roomy else 32
    # A window wider than any distance is no window, and might overflow 32-bit positions.
    reach = [None if not 0 <= side <= tokens + keys else side for side in (left, right)]
    launch(
        attention_kernel, batch * groups * blocks(tokens * group_size, block_m),
        out, out.stride(), q, q.stride(), k, k.stride(), v, v.stride(),
        mask, strides_of(mask, masked), padding, strides_of(padding, masked), sinks, scores,
        lengths, offsets, offset, *reach, 1 / math.sqrt(max(size, 1)) if scale is None else scale, softcap or None,
        groups, group_size, tokens, keys, longest, size, value_size,
        STAGE=None if stage is None else int(stage), BLOCK_M=block_m, BLOCK_N=block_n, BLOCK_D=block_d, BLOCK_V=block_v,
        num_warps=8 if block_m == 128 else 4, num_stages=3 if roomy and mask is None else 2,
    )  # fmt: skip
    return scores


@triton.jit
def append_kernel(
    present, past, new, new_strides, starts, start, count, heads, rows, past_rows, tokens, size, BLOCK: tl.constexpr
):  # fmt: skip
    index = own_indices(BLOCK)
    inside = index < count
    channel, row, line = index % size, index // size % rows, index // size // rows
    batch = line // heads
    token = row - (start if starts is None else tl.load(starts + batch, inside, other=0))
    is_new = (token >= 0) & (token < tokens)
    source = batch * new_strides[0] + line % heads * new_strides[1] + token * new_strides[2] + channel
    value = tl.load(new + source, inside & is_new, other=0)
    if past is not None:
        is_old = (token < 0) & (row < past_rows)
        value |= tl.load(past + (line * past_rows + row) * size + channel, inside & is_old, other=0)
    tl.store(present + index, value, inside)


def append(present: Tensor, past: Tensor | None, new: Tensor, start: Tensor | int) -> Tensor:
    """Fills `present` with the past up to `start`, which may differ by batch entry, then the new rows, then zeros."""
    starts, fixed = (start, 0) if isinstance(start, Tensor) else (None, start)
    _, heads, rows, size = present.shape
    launch(
        append_kernel, blocks(present.numel(), TILE), bits(present), None if past is None else bits(past),
        bits(new), new.stride(), starts, fixed, present.numel(), heads, rows, 0 if past is None else past.shape[2],
        new.shape[2], size, BLOCK=TILE,
    )  # fmt: skip
    return present


def joined(past: Tensor | None, new: Tensor, wanted: bool) -> Tensor:
    """All of the past, then the new rows. Without a past, they are copied only if `wanted` as an output."""
    if past is None and not wanted:
        return new
    batch, heads, tokens, size = new.shape
    start = 0 if past is None else past.shape[2]
    return append(new.new_empty((batch, heads, start + tokens, size)), past, new, start)

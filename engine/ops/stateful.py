"""Layers that hand a state of fixed size from call to call: TensorScatter, LinearAttention, CausalConvWithState."""

import math
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..inference.rules import check_rank, check_shape, differ, divide_exactly, normal_axis, with_dim
from ..ir.dims import Dim, Shape, at_most
from ..ir.dtypes import FLOAT32, INT64, Array
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor, combined, concatenate, stack
from ..registry import operator
from .attention_core import check_positive, merge_heads, repeat_heads, split_heads, split_shape
from .products import biased

UPDATE_RULES = ("linear", "gated", "delta", "gated_delta")


def tensor_scatter_shape(
    cache: TensorType, update: TensorType, starts: TensorType | None = None, *, axis: int, mode: str
) -> Shape:
    require(mode in ("linear", "circular"), f"mode is {mode!r}, but must be linear or circular")
    axis = normal_axis(axis, cache.rank)
    require(axis > 0, "the sequence axis cannot be the batch axis")
    check_rank(update, [cache.rank], "the update")
    length, capacity = update.shape[axis], cache.shape[axis]
    check_shape(update, with_dim(cache.shape, axis, length), "the update")
    require(not at_most(capacity + 1, length), f"an update of length {length} does not fit a cache of {capacity}")
    check_shape(starts, cache.shape[:1], "write_indices")
    return cache.shape


@operator("TensorScatter", tensor_scatter_shape)
def tensor_scatter(cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int, mode: str) -> Tensor:
    length, capacity = update.shape[axis], cache.shape[axis]
    firsts = np.zeros(cache.shape[0], INT64) if starts is None else starts.exactly()
    if np.any(firsts < 0) or (mode == "linear" and np.any(firsts > capacity - length)):
        raise Undefined(f"{length} rows from {firsts.tolist()} on do not lie in a cache of {capacity}")
    rows = (firsts[:, None] % max(capacity, 1) + np.arange(length)) % max(capacity, 1)

    def write(old: Array, new: Array) -> Array:
        result = old.copy()
        np.moveaxis(result, axis, 1)[np.arange(len(rows))[:, None], rows] = np.moveaxis(new, axis, 1)
        return result

    return combined(write, cache, update)


def _check_gate(gate: TensorType | None, used: bool, tokens: Shape, widths: tuple[Dim, Dim], what: str) -> None:
    require((gate is not None) == used, f"this update_rule {'needs' if used else 'does not take'} {what}")
    if gate is not None:
        check_rank(gate, [3], what)
        check_shape(gate, (*tokens, widths[differ(gate.shape[2], widths[0])]), what)


def linear_attention_shape(
    query: TensorType,
    key: TensorType,
    value: TensorType,
    past: TensorType | None = None,
    decay: TensorType | None = None,
    beta: TensorType | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    update_rule: str,
    chunk_size: int,
    v_num_heads: int = 0,
) -> list[Any]:
    require(update_rule in UPDATE_RULES, f"update_rule is {update_rule!r}, but must be one of {UPDATE_RULES}")
    check_positive(chunk_size, "chunk_size")
    check_positive(kv_num_heads, "kv_num_heads")
    batch, _, length, size = split_shape(query, q_num_heads, "the query")
    states = v_num_heads or kv_num_heads
    value_size = split_shape(value, states, "the value")[3]
    require(not v_num_heads or q_num_heads == kv_num_heads, "v_num_heads needs as many query heads as key heads")
    heads = v_num_heads or q_num_heads
    divide_exactly(heads, kv_num_heads, "the output's heads over kv_num_heads")
    check_positive(size, "the key's head size")
    check_positive(value_size, "the value's head size")
    check_shape(key, (batch, length, kv_num_heads * size), "the key")
    check_shape(value, (batch, length, states * value_size), "the value")
    check_shape(past, state := (batch, states, size, value_size), "past_state")
    _check_gate(decay, "gated" in update_rule, (batch, length), (states, states * size), "decay")
    _check_gate(beta, "delta" in update_rule, (batch, length), (states, 1), "beta")
    dtype = (past or query).dtype
    history = TensorType(dtype, (batch, length, *state[1:]))
    return [(batch, length, heads * value_size), TensorType(dtype, state), history]


@operator("LinearAttention", linear_attention_shape)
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
) -> list[Tensor]:
    def by_head(x: Tensor, heads: int) -> Tensor:
        # Token by token or in chunks, an implementation meets an infinity in other products.
        return split_heads(bounds.convert(x.opened(~np.isfinite(x.value)), FLOAT32), heads)

    dtype, state_dtype = query.dtype, (past or query).dtype
    states, heads = v_num_heads or kv_num_heads, v_num_heads or q_num_heads
    query, key = repeat_heads(by_head(query, q_num_heads), heads), repeat_heads(by_head(key, kv_num_heads), states)
    value = by_head(value, states)
    factors = decay and bounds.exp(by_head(decay, states))
    rates = beta and by_head(beta, beta.shape[2])
    batch, _, length, size = key.shape
    initial = Tensor(np.zeros((batch, states, size, value.shape[3])), FLOAT32) if past is None else past
    history = [bounds.convert(initial, FLOAT32)]
    for at in range(length):
        state = history[-1] if factors is None else bounds.mul(history[-1], factors[:, :, at, :, None])
        update = value[:, :, at, None]
        if rates is not None:
            update = bounds.mul(rates[:, :, at, None], bounds.sub(update, bounds.matmul(key[:, :, at, None], state)))
        history.append(bounds.add(state, bounds.mul(key[:, :, at, :, None], update)))
    trajectory = stack(history, 2)[:, :, 1:]
    read = bounds.matmul(query[:, :, :, None], repeat_heads(trajectory, heads))[:, :, :, 0]
    result = merge_heads(bounds.mul(read, bounds.rounded(scale or 1 / math.sqrt(size), 0.0, FLOAT32)))
    kept = (history[-1], trajectory.swapaxes(1, 2))
    return [bounds.convert(result, dtype), *(bounds.convert(x, state_dtype) for x in kept)]


def causal_conv_shape(
    x: TensorType,
    weight: TensorType,
    bias: TensorType | None = None,
    past: TensorType | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> list[Shape]:
    require(activation in ("none", "silu", "swish"), f"activation is {activation!r}, but must be none, silu or swish")
    check_positive(dilation, "dilation")
    check_rank(x, [3], "the input")
    check_rank(weight, [3], "the weight")
    (batch, channels, _), taps = x.shape, weight.shape[2]
    check_positive(taps, "the kernel size")
    check_shape(weight, (channels, 1, taps), "the weight")
    check_shape(bias, (channels,), "the bias")
    check_shape(past, state := (batch, channels, (taps - 1) * dilation), "past_state")
    return [x.shape, state]


@operator("CausalConvWithState", causal_conv_shape)
def causal_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> list[Tensor]:
    (batch, channels, length), taps = x.shape, weight.shape[2]
    if past is None:
        past = Tensor(np.zeros((batch, channels, (taps - 1) * dilation)), x.dtype)
        # The missing history may be skipped, or multiplied as zeros.
        weight = weight.opened(~np.isfinite(weight.value))
    samples = concatenate([past, x], 2)
    windows = samples[:, :, np.arange(length)[:, None] + np.arange(taps) * dilation]
    result = biased(bounds.matmul(windows, weight.swapaxes(1, 2))[..., 0], bias and bias[:, None], taps)
    if activation != "none":
        result = bounds.mul(result, bounds.sigmoid(result)).opened(np.isinf(result.value))
    return [result, samples[:, :, length:]]

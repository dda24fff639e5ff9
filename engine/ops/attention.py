"""The standard Attention, and com.microsoft FusedAttention."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import (
    agree,
    broadcast_shapes,
    check_broadcasts_to,
    check_flags,
    check_rank,
    check_shape,
    divide_exactly,
)
from ..ir.dims import Shape, at_most
from ..ir.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, Array, DType, from_code, precision
from ..ir.graph import Node, TensorType
from ..ir.signatures import declare, required
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator
from .attention_core import (
    appended,
    attention_weights,
    biased,
    capped,
    check_paired,
    check_positive,
    hidden_as,
    merge_heads,
    repeat_heads,
    scaled_scores,
    split_heads,
    split_shape,
    weighted_values,
)

_FLOATS = (FLOAT32, FLOAT16, FLOAT64, BFLOAT16)


def _by_head(x: TensorType, rank: int, heads: int | None, what: str) -> Shape:
    check_rank(x, [rank], what)
    if rank == 3:
        return split_shape(x, heads, what)
    if heads is not None:
        agree(x.shape[1], heads, f"the heads of {what} against the attribute")
    check_positive(x.shape[1], f"the number of heads of {what}")
    return x.shape


def _check_attributes(attributes: dict[str, Any]) -> None:
    check_flags(is_causal=attributes["is_causal"])
    mode, code = attributes["qk_matmul_output_mode"], attributes["softmax_precision"]
    require(mode in range(4), f"qk_matmul_output_mode is {mode}, but must be from 0 to 3")
    require(code is None or from_code(code) in _FLOATS, f"softmax_precision is {code}, which is no float type")
    for name, least in (("scale", 0), ("softcap", 0), ("left_window_size", -1), ("right_window_size", -1)):
        require((attributes.get(name) or 0) >= least, f"{name} is {attributes.get(name)}, but must be at least {least}")


def _check_mask(mask: TensorType | None, dtype: DType | None, scores: Shape, version: int) -> None:
    if mask is None:
        return
    if mask.dtype is not None and dtype is not None:
        require(mask.dtype in (BOOL, dtype), f"attn_mask is {mask.dtype}, but must be bool or {dtype}")
    if mask.dims:
        may_be_short = version >= 24 and not at_most(scores[3] + 1, mask.dims[-1])
        check_broadcasts_to((*mask.dims[:-1], 1) if may_be_short else mask.dims, scores, "attn_mask")


def attention_shape(
    query: TensorType,
    key: TensorType,
    value: TensorType,
    mask: TensorType | None = None,
    past_key: TensorType | None = None,
    past_value: TensorType | None = None,
    lengths: TensorType | None = None,
    *,
    version: int,
    output_names: tuple[str, ...],
    **attributes: Any,
) -> list[Shape]:
    _check_attributes(attributes)
    check_paired(past_key, past_value, "past_key and past_value")
    presents = sum(map(bool, output_names[1:3]))
    require(presents != 1, "present_key and present_value must be given together")
    require(lengths is None or (past_key is None and not presents), "nonpad_kv_seqlen excludes past and present")
    check_rank(query, [3, 4], "Q")
    batch, heads, length, size = _by_head(query, query.rank, attributes["q_num_heads"], "Q")
    keys, values = (_by_head(x, query.rank, attributes["kv_num_heads"], what) for x, what in ((key, "K"), (value, "V")))
    batch = agree(agree(batch, keys[0], "the batch size of K"), values[0], "the batch size of V")
    groups, total = (
        agree(keys[1], values[1], "the heads of K and V"),
        agree(keys[2], values[2], "the lengths of K and V"),
    )
    check_positive(size := agree(size, keys[3], "the head sizes of Q and K"), "the head size")
    divide_exactly(heads, groups, "the heads of Q over those of K")
    if past_key is not None:
        check_rank(past_key, [4], "past_key")
        check_shape(past_key, (batch, groups, past := past_key.shape[2], size), "past_key")
        check_shape(past_value, (batch, groups, past, values[3]), "past_value")
        total = past + total
    check_shape(lengths, (batch,), "nonpad_kv_seqlen")
    _check_mask(mask, query.dtype, scores := (batch, heads, length, total), version)
    result = (batch, heads, length, values[3]) if query.rank == 4 else (batch, length, heads * values[3])
    return [result, (batch, groups, total, size), (batch, groups, total, values[3]), scores]


def _in_reach(length: int, total: int, offset: Any, attributes: dict[str, Any]) -> Array:
    """Which keys the causal bound and the windows let each query see."""
    ahead = np.arange(total) - (offset + np.arange(length)[:, None])
    left, right = attributes.get("left_window_size", -1), attributes.get("right_window_size", -1)
    right = 0 if attributes["is_causal"] else right
    return ((ahead <= right) | (right < 0)) & ((-ahead <= left) | (left < 0))


def _mask_parts(mask: Tensor, total: int, needed: int, version: int) -> tuple[Any, Tensor | None, Any]:
    """The keys that a mask allows, what it adds to their scores, and the rows for which the former is in doubt."""
    given = mask.shape[-1] if mask.rank and version >= 24 else total
    if given < needed or given == 1 < total:
        raise Undefined(f"attn_mask has {given} columns for {total} keys: too few, or to be either broadcast or padded")
    if given < total:
        mask = mask.moved(lambda array: np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, total - given)]))
    covered = np.arange(total) < given
    if mask.is_float:
        return covered & (mask.value != -np.inf), mask, False
    return covered & mask.value, None, mask.radii > 0


def _coarsest(*dtypes: DType) -> DType:
    return max(dtypes, key=lambda dtype: precision(dtype).eps)


@operator("Attention", attention_shape)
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
) -> list[Tensor]:
    flat, dtype = query.rank == 3, query.dtype
    if flat:
        query = split_heads(query, attributes["q_num_heads"])
        key, value = (split_heads(x, attributes["kv_num_heads"]) for x in (key, value))
    key, value = appended(past_key, key), appended(past_value, value)
    (_, heads, length, _), total = query.shape, key.shape[2]
    if lengths is None:
        needed, visible = 0, _in_reach(length, total, 0 if past_key is None else past_key.shape[2], attributes)
    else:
        counts = lengths.exactly().reshape(-1, 1, 1, 1)
        if np.any((counts < 0) | (counts > total)):
            raise Undefined(f"nonpad_kv_seqlen is {counts.ravel().tolist()}, but there are {total} keys")
        needed = counts.max(initial=0)
        visible = _in_reach(length, total, counts - length, attributes) & (np.arange(total) < counts)
    allowed, bias, doubtful = (True, None, False) if mask is None else _mask_parts(mask, total, needed, version)
    visible = visible & allowed

    stages = [scaled_scores(query, repeat_heads(key, heads), attributes["scale"])]
    stages.append(capped(stages[0], attributes["softcap"]))
    stages.append(hidden_as(-np.inf, biased(stages[1], bias, visible).opened(doubtful), visible))
    # A kernel that mixes float types may work in any of them.
    code = attributes["softmax_precision"]
    coarsest = _coarsest(dtype, softmax_dtype := dtype if code is None else from_code(code), value.dtype)
    logits = bounds.convert(bounds.convert(stages[2], softmax_dtype), _coarsest(dtype, softmax_dtype))
    stages.append(bounds.convert(attention_weights(logits, visible), dtype))
    mixed = _coarsest(dtype, value.dtype)
    result = weighted_values(
        bounds.convert(stages[3], mixed), bounds.convert(repeat_heads(value, heads), mixed), coarsest
    )
    result = bounds.convert(result, dtype)
    return [merge_heads(result) if flat else result, key, value, stages[attributes["qk_matmul_output_mode"]]]


declare(
    "com.microsoft::FusedAttention",
    "Q:T K:T V:T mask:T?",
    "Y:T",
    {"T": _FLOATS},
    {"k_transposed": 0, "scale": required(float)},
)


def fused_attention_shape(
    query: TensorType, key: TensorType, value: TensorType, mask: TensorType | None = None, *, k_transposed: int
) -> Shape:
    check_flags(k_transposed=k_transposed)
    for x, what in ((query, "Q"), (key, "K"), (value, "V")):
        require(x.rank >= 2, f"{what} has rank {x.rank}, but needs at least 2")
    total, size = key.shape[:-3:-1] if k_transposed else key.shape[-2:]
    agree(query.shape[-1], size, "the head sizes of Q and K")
    total = agree(total, value.shape[-2], "the lengths of K and V")
    batch = broadcast_shapes(query.shape[:-2], key.shape[:-2])
    if mask is not None:
        check_broadcasts_to(mask.shape, (*batch, query.shape[-2], total), "the mask")
    return (*broadcast_shapes(batch, value.shape[:-2]), query.shape[-2], value.shape[-1])


@operator("com.microsoft::FusedAttention", fused_attention_shape)
def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, *, k_transposed: int, scale: float
) -> Tensor:
    scores = scaled_scores(query, key.swapaxes(-1, -2) if k_transposed else key, scale)
    return weighted_values(attention_weights(biased(scores, mask)), value)


# The specification pairs the past with the present.


def _may_be_refused(node: Node, ranks: Sequence[int], _: int) -> bool:
    names_heads = ranks[0] == 4 and not {"q_num_heads", "kv_num_heads"}.isdisjoint(node.attributes)
    return names_heads or any(node.inputs[4:6]) != any(node.outputs[1:3])


note("Attention", may_be_refused=_may_be_refused)
note("com.microsoft::FusedAttention", only_in="nxrt")

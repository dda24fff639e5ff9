"""com.microsoft MultiHeadAttention, and its Attention, which projects the input first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InvalidModel, Undefined, UnsupportedModel, require
from ..facts import note
from ..inference.rules import agree, check_flags, check_rank, check_shape, differ, divide_exactly, entries
from ..ir.dims import Dim, Shape, at_most, fresh, total
from ..ir.dtypes import Array
from ..ir.graph import TensorType
from ..ir.signatures import declare, required
from ..numerics import bounds
from ..numerics.tensor import Tensor, concatenate, stack
from ..registry import operator
from . import products
from .attention_core import (
    appended,
    attention_weights,
    biased,
    check_paired,
    check_positive,
    check_score_bias,
    merge_heads,
    scaled_scores,
    split_heads,
    split_shape,
    weighted_values,
)
from .rotary import CONTRIB_FLOATS

_SHARED_ATTRIBUTES = {"mask_filter_value": -10000.0, "num_heads": required(int), "scale": 0.0, "unidirectional": 0}


def _check_mask(mask: TensorType | None, forms: Sequence[Shape]) -> None:
    if mask is None or mask.dims is None:
        return
    if not any(len(form) == mask.rank and not any(map(differ, mask.dims, form)) for form in forms):
        listed = ", ".join(str(list(form)) for form in forms)
        raise InvalidModel(f"the mask has shape {list(mask.dims)}, which is none of {listed}")


def _cache_lengths(capacity: Dim, new: Dim, used: TensorType | None) -> tuple[Dim, Dim]:
    """How many keys there are to attend to, and how many rows the present has. `used` marks a shared buffer."""
    if used is None:
        return capacity + new, capacity + new
    check_shape(used, (1,) * min(used.rank, 1), "past_sequence_length")
    past = fresh() if used.content is None else entries(used)[0]
    fits = not at_most(past, -1) and not at_most(capacity + 1, past + new)
    require(fits, f"{past} past rows and {new} new ones do not fit a buffer of {capacity}")
    return past + new, capacity


def _kept_keys(mask: Tensor, batch: int, length: int, keys: int) -> Array:
    """As [batch, 1, query or 1, key]."""
    given = mask.exactly()
    if mask.rank == 4:
        raise UnsupportedModel("the engine lacks the masks of rank 4")
    if mask.shape == (3 * batch + 2,):
        # After the lengths come the offsets of each entry's queries and keys, as if the batch were one sequence.
        given, offsets = given[:batch], given[batch:]
        if not np.array_equal(offsets, np.outer((length, keys), np.arange(batch + 1)).ravel()):
            raise UnsupportedModel("the engine lacks masks whose offsets are not those of the padded batch")
    if np.any((given < 0) | (given > (keys if mask.rank == 1 else 1))):
        raise Undefined("the mask holds a length beyond the keys, or a flag that is neither 0 nor 1")
    if mask.rank > 1:
        return given[:, None, None] > 0 if mask.rank == 2 else given[:, None] > 0
    ends, starts = given[:batch], given[batch:] if given.size > batch else np.zeros_like(given)
    return ((np.arange(keys) < ends[:, None]) & (np.arange(keys) >= starts[:, None]))[:, None, None]


def _along_beams(cache: Tensor, indirection: Tensor, past: int) -> Tensor:
    """Each beam's history: its past rows come from the beams that `indirection` names, and the new ones are its own."""
    groups, beams, _ = indirection.shape
    named = indirection[:, :, :past].exactly()
    if np.any((named < 0) | (named >= beams)):
        raise Undefined(f"cache_indirection names a beam outside the {beams} that there are")
    sources = np.repeat(np.arange(groups * beams)[:, None], cache.shape[2], 1)
    sources[:, :past] = (named + beams * np.arange(groups)[:, None, None]).reshape(groups * beams, past)
    return cache.moved(lambda array: np.take_along_axis(array, sources[:, None, :, None], 0))


def _attended(
    projections: Sequence[Tensor],
    mask: Tensor | None,
    score_bias: Tensor | None,
    pasts: Sequence[Tensor | None],
    used: Tensor | None,
    attributes: dict[str, Any],
    indirection: Tensor | None = None,
) -> list[Tensor]:
    """The output, the present key and value, and the scores."""
    query, *news = projections
    rows = None if used is None else int(used.exactly().item())
    caches = [appended(past and past[:, :, :rows], new) for past, new in zip(pasts, news)]
    key, value = (x if indirection is None else _along_beams(x, indirection, rows or 0) for x in caches)
    (batch, _, length, _), keys = query.shape, key.shape[2]
    scores = biased(scaled_scores(query, key, attributes["scale"] or None), score_bias)
    ahead = np.arange(keys) - np.arange(length)[:, None] - (keys - news[0].shape[2])
    visible = (ahead <= 0) | (not attributes["unidirectional"])
    kept, logits = np.array(True), scores
    if mask is not None:
        kept = _kept_keys(mask, batch, length, keys)
        logits = biased(
            scores, bounds.where(kept, 0.0, bounds.scalar(attributes["mask_filter_value"], query.dtype)), visible
        )
    result = merge_heads(weighted_values(attention_weights(logits, visible), value))
    presents = [
        x if past is None else concatenate([x, past[:, :, keys:].opened(True)], 2) for x, past in zip(caches, pasts)
    ]
    return [result, *presents, scores.opened(~(visible & kept))]


declare(
    "com.microsoft::MultiHeadAttention",
    "query:T key:T? value:T? bias:T? key_padding_mask:int32? attention_bias:T? past_key:T? past_value:T? "
    "past_sequence_length:int32? cache_indirection:int32?",
    "output:T present_key:T? present_value:T? qk:T?",
    {"T": CONTRIB_FLOATS},
    _SHARED_ATTRIBUTES,
)


def _projection_dims(query: TensorType, key: TensorType | None, value: TensorType | None, heads: int) -> Shape:
    """The batch size, the lengths of the query and the key, and the head sizes of the key and the value."""
    if key is None:
        require(value is None, "value needs key")
        check_rank(query, [5], "a query that packs key and value")
        batch, length, _, _, size = query.shape
        check_shape(query, (batch, length, heads, 3, size), "the packed query")
        return batch, length, length, size, size
    batch, _, length, size = split_shape(query, heads, "the query")
    check_rank(key, [5] if value is None else [3, 4], "the key")
    keys = key.shape[2 if key.rank == 4 else 1]
    forms = {3: (batch, keys, heads * size), 4: (batch, heads, keys, size), 5: (batch, keys, heads, 2, size)}
    check_shape(key, forms[key.rank], "the key")
    value_size = split_shape(value, heads, "the value")[3] if value and key.rank == 3 else size
    check_shape(value, (batch, keys, heads * value_size) if key.rank == 3 else forms[4], "the value")
    return batch, length, keys, size, value_size


def multi_head_shape(
    query: TensorType,
    key: TensorType | None = None,
    value: TensorType | None = None,
    bias: TensorType | None = None,
    mask: TensorType | None = None,
    score_bias: TensorType | None = None,
    past_key: TensorType | None = None,
    past_value: TensorType | None = None,
    used: TensorType | None = None,
    indirection: TensorType | None = None,
    *,
    num_heads: int,
    unidirectional: int,
    output_names: tuple[str, ...],
) -> list[Shape]:
    check_flags(unidirectional=unidirectional)
    check_positive(num_heads, "num_heads")
    check_paired(past_key, past_value, "past_key and past_value")
    require(sum(map(bool, output_names[1:3])) != 1, "present_key and present_value must be given together")
    batch, length, new, size, value_size = _projection_dims(query, key, value, num_heads)
    check_positive(size, "the head size")
    check_positive(value_size, "the value's head size")
    check_shape(bias, (num_heads * (2 * size + value_size),), "the bias")
    capacity: Dim = 0
    if past_key is None:
        require(used is None, "past_sequence_length needs a past")
    else:
        require(key is not None and key.rank == 3, "a past needs a key and a value of rank 3")
        agree(size, value_size, "with a past, the head sizes of the key and the value")
        check_rank(past_key, [4], "past_key")
        capacity = past_key.shape[2]
        for past, what in ((past_key, "past_key"), (past_value, "past_value")):
            check_shape(past, (batch, num_heads, capacity, size), what)
    keys, rows = _cache_lengths(capacity, new, used)
    if indirection is not None and indirection.dims is not None and used is not None:
        check_rank(indirection, [3], "cache_indirection")
        groups, beams, columns = indirection.shape
        check_positive(beams, "the beam width")
        agree(groups * beams, batch, "the beams of cache_indirection against the batch")
        agree(columns, rows, "the length of cache_indirection against the buffer's")
    if indirection is None or used is not None:
        _check_mask(mask, [(batch,), (3 * batch + 2,), (batch, keys), (batch, length, keys)])
    check_score_bias(score_bias, scores := (batch, num_heads, length, keys))
    presents = [(batch, num_heads, rows, width) for width in (size, value_size)]
    return [(batch, length, num_heads * value_size), *presents, scores]


@operator("com.microsoft::MultiHeadAttention", multi_head_shape)
def multi_head(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    used: Tensor | None = None,
    indirection: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    if indirection is not None and used is None:
        raise UnsupportedModel("the engine lacks cache_indirection without a shared buffer")
    heads = attributes["num_heads"]
    projections = []
    for x in filter(None, (query, key, value)):
        if x.rank == 5:
            projections += [x[:, :, :, part].swapaxes(1, 2) for part in range(x.shape[3])]
        else:
            projections.append(split_heads(x, heads) if x.rank == 3 else x)
    if bias is not None:
        hidden = heads * projections[0].shape[3]
        parts = (bias[:hidden], bias[hidden : 2 * hidden], bias[2 * hidden :])
        # A key and a value that are already split by head come from a cache, and so hold their bias.
        for at, part in enumerate(parts[:1] if key is not None and key.rank == 4 else parts):
            projections[at] = bounds.add(projections[at], part.reshape(heads, 1, -1))
    return _attended(projections, mask, score_bias, (past_key, past_value), used, attributes, indirection)


# onnxruntime joins the past to the new rows inside the present, so without one it fails whatever else the node holds.
note(
    "com.microsoft::MultiHeadAttention", may_be_refused=lambda node, *_: any(node.inputs[6:8]) > any(node.outputs[1:3])
)

declare(
    "com.microsoft::Attention",
    "input:T weights:T bias:T? mask_index:int32? past:T? attention_bias:T? past_sequence_length:int32?",
    "output:T present:T?",
    {"T": CONTRIB_FLOATS},
    {"do_rotary": 0, "past_present_share_buffer": 0, "qkv_hidden_sizes": tuple, "rotary_embedding_dim": 0}
    | _SHARED_ATTRIBUTES,
)


def _head_sizes(columns: Dim, sizes: Sequence[int] | None, heads: int) -> tuple[Dim, Dim]:
    """Of the key and of the value."""
    check_positive(heads, "num_heads")
    hidden: Sequence[Dim] = sizes or [divide_exactly(columns, 3, "the weights' columns over Q, K and V")] * 3
    require(len(hidden) == 3 and hidden[0] == hidden[1], f"qkv_hidden_sizes is {list(hidden)}, not [n, n, m]")
    if sizes:
        agree(total(sizes), columns, "the sum of qkv_hidden_sizes against the weights' columns")
    for dim in hidden:
        check_positive(dim, "a hidden size")
    size, value_size = (divide_exactly(dim, heads, "a hidden size over num_heads") for dim in hidden[1:])
    return size, value_size


def projected_shape(
    x: TensorType,
    weights: TensorType,
    bias: TensorType | None = None,
    mask: TensorType | None = None,
    past: TensorType | None = None,
    score_bias: TensorType | None = None,
    used: TensorType | None = None,
    *,
    output_names: tuple[str, ...],
    **attributes: Any,
) -> list[Shape]:
    check_flags(**{name: attributes[name] for name in ("do_rotary", "past_present_share_buffer", "unidirectional")})
    require(attributes["rotary_embedding_dim"] in (0, 32, 64, 128), "rotary_embedding_dim must be 32, 64 or 128")
    check_rank(x, [3], "the input")
    check_rank(weights, [2], "the weights")
    (batch, length, width), heads = x.shape, attributes["num_heads"]
    agree(width, weights.shape[0], "the input's hidden size against the weights' rows")
    size, value_size = _head_sizes(weights.shape[1], attributes["qkv_hidden_sizes"], heads)
    check_shape(bias, weights.shape[1:], "the bias")
    shared = bool(attributes["past_present_share_buffer"])
    require(shared == (used is not None), "past_present_share_buffer and past_sequence_length go together")
    require(past is not None or not shared, "past_present_share_buffer needs a past")
    if any(output_names[1:]):
        agree(size, value_size, "with a present, the head sizes of the key and the value")
    capacity: Dim = 0
    if past is not None:
        require(any(output_names[1:]), "a past needs the output present")
        check_rank(past, [5], "the past")
        check_shape(past, (2, batch, heads, capacity := past.shape[3], size), "the past")
    keys, rows = _cache_lengths(capacity, length, used)
    most = fresh()
    vectors = [(batch,), (2 * batch,), (3 * batch + 2,)]
    _check_mask(mask, [*vectors, (batch, keys), (batch, length, keys), (batch, 1, most, most)])
    check_score_bias(score_bias, (batch, heads, length, keys))
    return [(batch, length, heads * value_size), (2, batch, heads, rows, size)]


@operator("com.microsoft::Attention", projected_shape)
def projected(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    used: Tensor | None = None,
    *,
    output_names: tuple[str, ...],
    **attributes: Any,
) -> list[Tensor]:
    if attributes["do_rotary"]:
        raise UnsupportedModel("the description of do_rotary gives neither the angles nor the pairing")
    packed = products.biased(bounds.matmul(x, weights), bias, x.shape[2])
    hidden = (attributes["qkv_hidden_sizes"] or [weights.shape[1] // 3])[0]
    parts = (packed[..., :hidden], packed[..., hidden : 2 * hidden], packed[..., 2 * hidden :])
    projections = [split_heads(part, attributes["num_heads"]) for part in parts]
    pasts = (None, None) if past is None else (past[0], past[1])
    result, key, value, _ = _attended(projections, mask, score_bias, pasts, used, attributes)
    return [result, stack([key, value]) if any(output_names[1:]) else key]

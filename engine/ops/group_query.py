"""com.microsoft GroupQueryAttention: one step of a decoder, whose batch entries may have caches of unequal length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, UnsupportedModel, require
from ..facts import note
from ..inference.rules import agree, check_flags, check_rank, check_shape, differ, divide_exactly, entries
from ..ir.dims import Dim, at_most, fresh, maximum
from ..ir.dtypes import INT64, Array
from ..ir.graph import TensorType
from ..ir.signatures import declare, required
from ..numerics.tensor import Tensor, combined
from ..registry import operator
from .attention_core import (
    attention_weights,
    biased,
    check_paired,
    check_positive,
    check_score_bias,
    merge_heads,
    repeat_heads,
    scaled_scores,
    split_heads,
    split_shape,
    weighted_values,
)
from .quantized_cache import CACHE_ATTRIBUTES, CACHE_TYPES, cache_width, quantizer
from .rotary import CONTRIB_FLOATS, check_tables, rotated, table_rows

OP = "com.microsoft::GroupQueryAttention"
_INPUTS = (
    "query:T key:T? value:T? past_key:CACHE? past_value:CACHE? seqlens_k:int32 total_sequence_length:int32 "
    "cos_cache:T? sin_cache:T? position_ids:int64? attention_bias:T? head_sink:T? k_scale:float32? v_scale:float32? "
    "q_norm_weight:T? k_norm_weight:T? query_seqlens:int32?"
)
_NAMES = [word.partition(":")[0] for word in _INPUTS.split()]
_PAIRS = ("key value", "past_key past_value", "cos_cache sin_cache", "k_scale v_scale", "q_norm_weight k_norm_weight")

declare(
    OP,
    _INPUTS,
    "output:T present_key:CACHE? present_value:CACHE? output_qk:T?",
    {"T": CONTRIB_FLOATS, "CACHE": (*CONTRIB_FLOATS, *CACHE_TYPES)},
    {
        "causal": 1,
        "do_rotary": 0,
        "kv_num_heads": required(int),
        "local_window_size": -1,
        "num_heads": required(int),
        "qk_output": 0,
        "rotary_interleaved": 0,
        "scale": 0.0,
        "sliding_window_cache": 0,
        "smooth_softmax": 0,
        "softcap": 0.0,
        **CACHE_ATTRIBUTES,
    },
)


def _named(inputs: tuple[Any, ...]) -> dict[str, Any]:
    return dict.fromkeys(_NAMES) | dict(zip(_NAMES, inputs))


def _borrows(given: dict[str, Any]) -> bool:
    """Whether the layer brings no keys of its own, and reads a cache that another layer has filled."""
    key = given["key"]
    dims = key.shape if isinstance(key, Tensor) else key and key.dims
    return dims is not None and dims[1:2] == (0,)


def _check_attributes(attributes: dict[str, Any]) -> None:
    check_flags(**{name: attributes[name] for name in ("causal", "do_rotary", "rotary_interleaved")})
    check_flags(sliding_window_cache=attributes["sliding_window_cache"])
    heads, groups, window = attributes["num_heads"], attributes["kv_num_heads"], attributes["local_window_size"]
    require(heads > 0 and groups > 0, f"num_heads is {heads} and kv_num_heads {groups}, but both must be positive")
    divide_exactly(heads, groups, "num_heads over kv_num_heads")
    require(window >= -1, f"local_window_size is {window}")
    require(window == -1 or attributes["causal"], "local_window_size needs causal=1")
    require(window > 0 or not attributes["sliding_window_cache"], "sliding_window_cache needs a local_window_size")
    require(attributes["smooth_softmax"] in (-1, 0, 1), f"smooth_softmax is {attributes['smooth_softmax']}")
    require(attributes["softcap"] >= 0, f"softcap is {attributes['softcap']}")
    require(attributes["qk_output"] in (0, 1, 2), f"qk_output is {attributes['qk_output']}, but must be 0, 1 or 2")


def _check_rotary(given: dict[str, Any], size: Dim, total: Dim) -> None:
    rows, pairs = check_tables(given["cos_cache"], given["sin_cache"])
    check_positive(pairs, "the width of cos_cache")
    require(not at_most(size + 1, 2 * pairs), f"cos_cache has width {pairs}, but the head size is only {size}")
    require(not at_most(rows + 1, total), f"cos_cache has {rows} rows, but the total sequence length is {total}")


def _present_length(given: dict[str, Any], capacity: Dim, length: Dim, total: Dim, attributes: dict[str, Any]) -> Dim:
    if _borrows(given):
        plain = given["query_seqlens"] is None and not attributes["sliding_window_cache"]
        require(plain, "query_seqlens and sliding_window_cache need new keys")
        require(not at_most(capacity + 1, total), f"with no new keys, a past of {capacity} cannot hold {total} tokens")
    if attributes["sliding_window_cache"]:
        window = attributes["local_window_size"]
        require(not at_most(capacity + 1, window), f"a cache of {capacity} rows cannot hold a window of {window}")
        return capacity
    require(not at_most(total + 1, length), f"the total sequence length {total} is less than the query's {length}")
    if given["query_seqlens"] is None and at_most(capacity + 1, total):
        agree(total, capacity + length, "a total sequence length beyond the past's, against past plus new")
    return maximum(capacity, total)


def group_query_shape(*inputs: TensorType | None, output_names: tuple[str, ...], **attributes: Any) -> list[Any]:
    given = _named(inputs)
    _check_attributes(attributes)
    require(any(output_names[3:]) == bool(attributes["qk_output"]), "qk_output and output_qk go together")
    for pair in _PAIRS:
        first, second = pair.split()
        check_paired(given[first], given[second], f"{first} and {second}")
    query, key, past = given["query"], given["key"], given["past_key"]
    heads, groups = attributes["num_heads"], attributes["kv_num_heads"]
    batch, _, length, size = split_shape(query, heads + 2 * groups if key is None else heads, "the query")
    check_positive(size, "the head size")
    check_positive(length, "the sequence length")
    if key is not None and key.dims is not None:
        check_shape(key, (batch, 0 if _borrows(given) else length, groups * size), "the key")
        check_shape(given["value"], key.dims, "the value")
    check_shape(given["seqlens_k"], (batch,), "seqlens_k")
    check_shape(given["query_seqlens"], (batch,), "query_seqlens")
    check_shape(given["position_ids"], (batch, length), "position_ids")
    check_shape(given["head_sink"], (heads,), "head_sink")
    scalar = given["total_sequence_length"]
    check_shape(scalar, (1,) * min(scalar.rank, 1), "total_sequence_length")
    total = fresh() if scalar.content is None else entries(scalar)[0]
    check_positive(total, "total_sequence_length")
    capacity, cache_size, cache_dtype = 0, cache_width(given, size, attributes), query.dtype
    if past is not None:
        check_rank(past, [4], "past_key")
        capacity, cache_dtype = past.shape[2], past.dtype
        if given["k_scale"] is None and query.dtype is not None:
            require(cache_dtype in (None, query.dtype), f"past_key is {cache_dtype}, but the query is {query.dtype}")
        for name in ("past_key", "past_value"):
            check_shape(given[name], (batch, groups, capacity, cache_size), name)
    if given["query_seqlens"] is not None:
        require(past is not None and attributes["causal"], "query_seqlens needs a past and causal=1")
    elif at_most(2, length) and at_most(length + 1, total):
        require(not differ(batch, 1), f"{length} tokens on top of a past need a batch of 1, not {batch}")
    require(given["cos_cache"] is not None or not attributes["do_rotary"], "do_rotary needs cos_cache and sin_cache")
    if given["cos_cache"] is not None:
        _check_rotary(given, size, total)
    scores = (batch, heads, length, total)
    check_score_bias(given["attention_bias"], scores)
    rows = _present_length(given, capacity, length, total, attributes)
    present = TensorType(cache_dtype, (batch, groups, rows, cache_size))
    return [(batch, length, heads * size), present, present, scores]


def _token_counts(given: dict[str, Any], total: int, windowed: bool) -> tuple[Array, Array]:
    """Per batch entry: how many tokens came before this step, and how many there are after it."""
    length = given["query"].shape[1]
    capacity = 0 if given["past_key"] is None else given["past_key"].shape[2]
    after = given["seqlens_k"].exactly().astype(INT64) + 1
    if given["query_seqlens"] is None:
        new = np.minimum(after, length)
        valid = after.max(initial=0) == total and (length == total or np.all(after >= length))
    else:
        new = given["query_seqlens"].exactly()
        valid = np.all((after <= total) & (new >= 0) & (new <= np.minimum(after, length)))
    before = after - new
    fits = windowed or np.all((before <= capacity) & (before + length <= max(capacity, total)))
    if not (valid and fits and np.all(after > 0)):
        raise Undefined(f"lengths {after.tolist()} do not suit {length} new tokens, a past of {capacity} and {total=}")
    return before, after


def _first_resident(count: int, capacity: int, window: int) -> int:
    """The oldest position that a windowed cache holds. It evicts all its slack and one more at a time."""
    stride = capacity - window + 1
    return max(-((capacity - count) // stride), 0) * stride


def _timeline(past: Tensor | None, new: Tensor, firsts: list[int], before: Array, rows: int) -> Tensor:
    """Past and new rows at their absolute positions, and zeros elsewhere."""

    def place(fresh_rows: Array, old_rows: Array | None = None) -> Array:
        result = np.zeros((*new.shape[:2], rows, new.shape[3]))
        for entry, (first, start) in enumerate(zip(firsts, before)):
            if old_rows is not None:
                result[entry, :, first:start] = old_rows[entry, :, : start - first]
            result[entry, :, start : start + new.shape[2]] = fresh_rows[entry]
        return result

    return combined(place, new) if past is None else combined(place, new, past)


def _present(timeline: Tensor, firsts: list[int], after: Array, rows: int) -> Tensor:
    positions = (np.array(firsts, INT64)[:, None] + np.arange(rows))[:, None, :, None]
    kept = timeline.moved(lambda array: np.take_along_axis(array, positions, 2))
    return kept.opened(positions >= after[:, None, None, None])


def _projections(given: dict[str, Any], heads: int, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    if given["key"] is None:
        packed = split_heads(given["query"], heads + 2 * groups)
        return packed[:, :heads], packed[:, heads : heads + groups], packed[:, heads + groups :]
    return split_heads(given["query"], heads), split_heads(given["key"], groups), split_heads(given["value"], groups)


def _rotary_positions(given: dict[str, Any], positions: Array, total: int) -> Array:
    if given["position_ids"] is None:
        return positions
    named = given["position_ids"].exactly()
    table_rows(given["cos_cache"], given["sin_cache"], named)
    first_prompt = given["query_seqlens"] is None and positions.shape[1] == total
    return named[0, 0] + positions if first_prompt else named


def _attended(
    projections: Sequence[Tensor], positions: Array, after: Array, given: dict[str, Any], attributes: dict[str, Any]
) -> list[Tensor]:
    """The output and the scores, from keys and values at their absolute positions."""
    heads, window = attributes["num_heads"], attributes["local_window_size"]
    query, key, value = (repeat_heads(x, heads) for x in projections)
    at, keys = positions[:, None, :, None], np.arange(key.shape[2])
    live = keys < after[:, None, None, None]
    visible = live & ((keys <= at) | (not attributes["causal"])) & ((keys > at - window) | (window < 0))
    scores = scaled_scores(query, key, attributes["scale"] or None, attributes["softcap"])
    scores = biased(scores, given["attention_bias"])
    sink = given["head_sink"] and given["head_sink"].reshape(heads, 1, 1)
    if sink is None and attributes["smooth_softmax"] == 1:
        sink = Tensor(0.0, query.dtype)
    weights = attention_weights(scores, visible, sink)
    padding = at >= after[:, None, None, None]
    shown = weights if attributes["qk_output"] == 2 else scores.opened(~visible)
    return [merge_heads(weighted_values(weights, value).opened(padding)), shown.opened(padding)]


@operator(OP, group_query_shape)
def group_query(*inputs: Tensor | None, **attributes: Any) -> list[Tensor]:
    given = _named(inputs)
    heads, window, windowed = (attributes[name] for name in ("num_heads", "local_window_size", "sliding_window_cache"))
    if given["q_norm_weight"] is not None or (windowed and attributes["qk_output"]):
        raise UnsupportedModel("the engine lacks Q/K normalization and a windowed cache's scores")
    query, key, value = _projections(given, heads, attributes["kv_num_heads"])
    total = int(given["total_sequence_length"].exactly().item())
    before, after = _token_counts(given, total, windowed)
    length = query.shape[2]
    if query.size // query.shape[3] * total > 2**26:
        raise UnsupportedModel(f"the scores of {length} tokens against {total} are too many")
    positions = before[:, None] + np.arange(length)
    if attributes["do_rotary"]:
        tables = table_rows(given["cos_cache"], given["sin_cache"], _rotary_positions(given, positions, total))
        query, key = (rotated(x, *tables, attributes["rotary_interleaved"]) if x.size else x for x in (query, key))

    capacity = 0 if given["past_key"] is None else given["past_key"].shape[2]
    old, new = ([_first_resident(n, capacity, window) if windowed else 0 for n in each] for each in (before, after))
    starts = after if _borrows(given) else before
    rows, kept = total + length + capacity, capacity if windowed else max(capacity, total)
    cached, presents = [], []
    for x, past, scale in ((key, given["past_key"], given["k_scale"]), (value, given["past_value"], given["v_scale"])):
        if scale is None:
            timeline = _timeline(past, x, old, starts, rows)
            cached.append(timeline[:, :, :total])
            presents.append(_present(timeline, new, after, kept))
        else:
            codes = quantizer(scale, past, x.shape[3], attributes["kv_cache_bit_width"])
            timeline = _timeline(codes.unpacked(past), codes.levels(x), old, starts, rows)
            cached.append(codes.values(timeline[:, :, :total], x.dtype))
            presents.append(codes.packed(_present(timeline, new, after, kept)))
    results = _attended([query, *cached], positions, after, given, attributes)
    if given["k_scale"] is not None and not starts.all():
        # An entry with no past may attend to its keys and values as they were before quantization.
        originals = [_timeline(None, x, old, starts, rows)[:, :, :total] for x in (key, value)]
        others = _attended([query, *originals], positions, after, given, attributes)
        results = [
            x.or_else(np.expand_dims(starts == 0, tuple(range(1, x.rank))), x, other)
            for x, other in zip(results, others)
        ]
    return [results[0], *presents, results[1]]


note(
    "com.microsoft::GroupQueryAttention",
    may_be_refused=lambda node, *_: bool(node.attributes.get("sliding_window_cache")) and not any(node.outputs[1:3]),
)

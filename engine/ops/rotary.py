"""RotaryEmbedding, in the default domain and in com.microsoft."""

import numpy as np

from ..errors import Undefined, require
from ..inference.rules import agree, check_flags, check_rank, check_shape, differ, divide_exactly
from ..ir.dims import Dim, Shape, at_most
from ..ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array
from ..ir.graph import TensorType
from ..ir.signatures import declare
from ..numerics import bounds
from ..numerics.tensor import Tensor, concatenate, stack
from ..registry import operator
from .attention_core import check_positive, merge_heads, split_heads, split_shape
from .slicing import checked_indices

CONTRIB_FLOATS = (FLOAT32, FLOAT16, BFLOAT16)


def rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """x is [batch, head, position, channel]; cos and sin are [batch, position, pair]. Later channels pass through."""
    pairs = cos.shape[-1]
    cos, sin = cos[:, None], sin[:, None]
    turning = x[..., : 2 * pairs]
    a, b = (turning[..., ::2], turning[..., 1::2]) if interleaved else (turning[..., :pairs], turning[..., pairs:])
    halves = [bounds.sub(bounds.mul(a, cos), bounds.mul(b, sin)), bounds.add(bounds.mul(b, cos), bounds.mul(a, sin))]
    turned = stack(halves, -1 if interleaved else -2).reshape(*turning.shape)
    return concatenate([turned, x[..., 2 * pairs :]], -1)


def table_rows(cos: Tensor, sin: Tensor, positions: Array) -> tuple[Tensor, Tensor]:
    rows = checked_indices(Tensor.of(positions), cos.shape[0], negative=False)
    return cos[rows], sin[rows]


def check_tables(cos: TensorType, sin: TensorType) -> Shape:
    check_rank(cos, [2], "cos_cache")
    check_shape(sin, cos.shape, "sin_cache")
    return cos.shape


def _layout(x: TensorType, heads: int | None, rotated_size: int) -> tuple[Dim, Dim, Dim, Dim]:
    """The batch size, the sequence length, and how many pairs a head has and how many of them turn."""
    check_rank(x, [3, 4], "the input")
    batch, found, length, size = x.shape if x.rank == 4 else split_shape(x, heads, "the input")
    if heads:
        agree(found, heads, "the input's heads against num_heads")
    fits = rotated_size >= 0 and not at_most(size + 1, rotated_size)
    require(fits, f"rotary_embedding_dim is {rotated_size}, but the head size is {size}")
    pairs = divide_exactly(size, 2, "the head size")
    return batch, length, pairs, divide_exactly(rotated_size, 2, "rotary_embedding_dim") or pairs


def _applied(x: Tensor, cos: Tensor, sin: Tensor, interleaved: int, heads: int) -> Tensor:
    if x.rank == 4:
        return rotated(x, cos, sin, interleaved)
    return merge_heads(rotated(split_heads(x, heads), cos, sin, interleaved))


def rotary_shape(
    x: TensorType,
    cos: TensorType,
    sin: TensorType,
    position_ids: TensorType | None = None,
    *,
    interleaved: int,
    num_heads: int | None,
    rotary_embedding_dim: int,
) -> Shape:
    check_flags(interleaved=interleaved)
    batch, length, _, turning = _layout(x, num_heads, rotary_embedding_dim)
    check_shape(position_ids, (batch, length), "position_ids")
    if cos.dims is not None:
        check_shape(cos, (batch, length, turning) if position_ids is None else (*cos.dims[:1], turning), "cos_cache")
        check_rank(cos, [3 if position_ids is None else 2], "cos_cache")
        check_shape(sin, cos.dims, "sin_cache")
    return x.shape


@operator("RotaryEmbedding", rotary_shape)
def rotary(
    x: Tensor, cos: Tensor, sin: Tensor, position_ids: Tensor | None = None, *, interleaved: int, num_heads: int
) -> Tensor:
    if position_ids is not None:
        cos, sin = table_rows(cos, sin, position_ids.exactly())
    return _applied(x, cos, sin, interleaved, num_heads)


declare(
    "com.microsoft::RotaryEmbedding",
    "input:T position_ids:int64 cos_cache:T sin_cache:T",
    "output:T",
    {"T": CONTRIB_FLOATS},
    {"interleaved": 0, "is_packed_batching": 0, "num_heads": 0, "rotary_embedding_dim": 0, "scale": 1.0},
)


def contrib_rotary_shape(
    x: TensorType,
    position_ids: TensorType,
    cos: TensorType,
    sin: TensorType,
    *,
    interleaved: int,
    is_packed_batching: int,
    num_heads: int,
    rotary_embedding_dim: int,
) -> Shape:
    check_flags(interleaved=interleaved, is_packed_batching=is_packed_batching)
    require(num_heads or not rotary_embedding_dim, "rotary_embedding_dim needs num_heads")
    rows, width = check_tables(cos, sin)
    check_positive(width, "the width of cos_cache")
    if x.rank == 3 and not num_heads:
        batch, length, hidden = x.shape
        divide_exactly(hidden, 2 * width, "the hidden size over twice the width of cos_cache")
    else:
        batch, length, pairs, turning = _layout(x, num_heads, rotary_embedding_dim)
        fits = not (differ(width, pairs) and differ(width, turning))
        require(fits, f"cos_cache has width {width}, but {turning} pairs of channels are rotated")
    too_long = at_most(rows + 1, length) and not is_packed_batching
    require(not too_long, f"the sequence has length {length}, but the caches allow at most {rows}")
    check_shape(position_ids, {0: (), 1: (1,)}.get(position_ids.rank, (batch, length)), "position_ids")
    return x.shape


@operator("com.microsoft::RotaryEmbedding", contrib_rotary_shape)
def contrib_rotary(
    x: Tensor,
    position_ids: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int,
    num_heads: int,
    rotary_embedding_dim: int,
    scale: float,
) -> Tensor:
    width = cos.shape[1]
    if rotary_embedding_dim not in (0, 2 * width):
        raise Undefined("the description does not say which columns of a cache serve a narrower rotation")
    positions = position_ids.exactly()
    if position_ids.rank < 2:
        table_rows(cos, sin, positions)
        positions = positions.reshape(1, 1) + np.arange(x.shape[-2])
    heads = num_heads or max(x.shape[-1] // (2 * width), 1)
    rows = table_rows(cos, sin, positions)
    # The description does not say what the scale multiplies.
    return (_applied(x, *rows, interleaved, heads) if x.size else x).opened(scale != 1)

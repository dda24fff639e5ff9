"""Both RotaryEmbedding operators."""

import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import TILE, block_for, blocks, launch, strides_of
from ..tiles import load, own_indices, store


@triton.jit
def rotary_kernel(
    out, out_strides, x, x_strides, cos, sin, cache_strides, cache_rows, positions, position_strides, step,
    count, heads, tokens, size, pairs, INTERLEAVED: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Rotates the first `pairs` pairs of each head. A token's position is positions[b, t] + step·t."""
    row = own_indices(ROWS)[:, None]
    live = row < count
    head, token, batch = row % heads, row // heads % tokens, row // heads // tokens
    source = x + batch * x_strides[0] + head * x_strides[1] + token * x_strides[2]
    target = out + batch * out_strides[0] + head * out_strides[1] + token * out_strides[2]
    position = step * token
    if positions is not None:
        position += tl.load(positions + batch * position_strides[0] + token * position_strides[1], live, other=0)
    angles = batch * cache_strides[0] + position * cache_strides[1]
    cached = (position >= 0) & (position < cache_rows)

    lane = tl.arange(0, BLOCK)[None, :]
    for first_pair in range(0, pairs, BLOCK):
        pair = first_pair + lane
        inside = live & (pair < pairs)
        first = 2 * pair if INTERLEAVED else pair
        second = first + 1 if INTERLEAVED else first + pairs
        a, b = load(source + first, inside), load(source + second, inside)
        c, s = load(cos + angles + pair, inside & cached), load(sin + angles + pair, inside & cached)
        store(target + first, a * c - b * s, inside)
        store(target + second, b * c + a * s, inside)
    for first_kept in range(2 * pairs, size, BLOCK):
        kept = first_kept + lane
        tl.store(target + kept, tl.load(source + kept, live & (kept < size)), live & (kept < size))


def split_heads(x: Tensor, heads: int) -> Tensor:
    """A view as [batch, heads, tokens, size], of that or of [batch, tokens, heads·size]."""
    if x.dim() == 4:
        return x
    return x.unflatten(2, (heads, x.shape[2] // heads)).transpose(1, 2)


def rotate(
    out: Tensor,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    pairs: int,
    interleaved: int,
    positions: Tensor | None = None,
    counting: bool = True,
) -> Tensor:
    """x and out are [batch, heads, tokens, size]. While `counting`, each token lies one position past the last."""
    batch, heads, tokens, size = x.shape
    count, block = batch * heads * tokens, block_for(pairs, 16, 128)
    launch(
        rotary_kernel, blocks(count, TILE // block), out, out.stride(), x, x.stride(),
        cos, sin, strides_of(cos, (batch, *cos.shape[-2:])), cos.shape[-2],
        positions, strides_of(positions, (batch, tokens)), int(counting), count, heads, tokens, size, pairs,
        INTERLEAVED=bool(interleaved), ROWS=TILE // block, BLOCK=block,
    )  # fmt: skip
    return out


@launcher("RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: int,
    num_heads: int,
    rotary_embedding_dim: int,
) -> Tensor:
    out = x.new_empty(x.shape)
    if out.numel():
        source, target = split_heads(x, num_heads), split_heads(out, num_heads)
        pairs = (rotary_embedding_dim or source.shape[3]) // 2
        # Without positions, the caches hold a row for each token. A single position is where the count starts.
        rotate(target, source, cos, sin, pairs, interleaved, positions, positions is None or positions.dim() < 2)
    return out


@launcher("com.microsoft::RotaryEmbedding")
def contrib_rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int,
    num_heads: int,
    rotary_embedding_dim: int,
) -> Tensor:
    heads = num_heads or x.shape[-1] // max(2 * cos.shape[-1], 1)
    return rotary_embedding(
        x, cos, sin, positions, interleaved=interleaved, num_heads=heads, rotary_embedding_dim=rotary_embedding_dim
    )

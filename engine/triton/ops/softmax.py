"""Softmax and LogSoftmax."""

import math
from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import launch, row_tiling
from ..tiles import INFINITY, finite_or_zero, load, own_indices, store


@triton.jit
def softmax_kernel(out, x, count, length, inner, LOG: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Along the middle axis of [outer, length, inner]. The first block stays in registers; others are read twice."""
    row = own_indices(ROWS)[:, None]
    column = tl.arange(0, BLOCK).to(tl.int64)[None, :]
    offsets = (row // inner * length + column) * inner + row % inner
    step = tl.cast(inner, tl.int64)
    first_inside = (row < count) & (column < length)
    first = tl.where(first_inside, load(x + offsets, first_inside), -INFINITY)
    peak = tl.max(first, 1, keep_dims=True)
    total = tl.sum(tl.exp(first - finite_or_zero(peak)), 1, keep_dims=True)
    for start in range(BLOCK, length, BLOCK):
        inside = (row < count) & (start + column < length)
        logits = tl.where(inside, load(x + offsets + start * step, inside), -INFINITY)
        higher = tl.maximum(peak, tl.max(logits, 1, keep_dims=True))
        shift = finite_or_zero(higher)
        total = total * tl.exp(peak - shift) + tl.sum(tl.exp(logits - shift), 1, keep_dims=True)
        peak = higher

    norm = tl.log(total) if LOG else 1.0 / total
    store(out + offsets, first - peak - norm if LOG else tl.exp(first - peak) * norm, first_inside)
    for start in range(BLOCK, length, BLOCK):
        inside = (row < count) & (start + column < length)
        shifted = load(x + offsets + start * step, inside) - peak
        store(out + offsets + start * step, shifted - norm if LOG else tl.exp(shifted) * norm, inside)


def softmax(log: bool, x: Tensor, *, axis: int, version: int) -> Tensor:
    axis += x.dim() if axis < 0 else 0
    # Before opset 13, the row is everything from `axis` on.
    end = axis + 1 if version >= 13 else x.dim()
    length, inner = math.prod(x.shape[axis:end]), math.prod(x.shape[end:])
    count = x.numel() // max(length, 1)
    out = x.new_empty(x.shape)
    programs, tiling = row_tiling(count, length)
    launch(softmax_kernel, programs, out, x, count, length, inner, LOG=log, **tiling)
    return out


launcher("Softmax")(partial(softmax, False))
launcher("LogSoftmax")(partial(softmax, True))

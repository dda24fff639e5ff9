"""Slice, Gather and Roll."""

import math
from collections.abc import Sequence
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import TILE, bits, blocks, integers, launch
from ..tiles import own_indices
from .layout import copy


@launcher("Slice")
def slice_(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Tensor | None = None) -> Tensor:
    begins = integers(starts)
    chosen = range(len(begins)) if axes is None else integers(axes)
    paces = [1] * len(begins) if steps is None else integers(steps)
    dims, strides, first = list(x.shape), list(x.stride()), 0
    for axis, start, end, step in zip(chosen, begins, integers(ends), paces):
        # Stepping backward, Python lets a start fall off the front, where ONNX holds it at the first element.
        picked = range(dims[axis])[max(start, -dims[axis]) : end : step]
        first += picked.start * strides[axis]
        dims[axis] = len(picked)
        strides[axis] *= step
    return copy(x.new_empty(dims), x, first, strides)


@triton.jit
def gather_kernel(out, x, indices, count, length, picks, inner, BLOCK: tl.constexpr):
    """From x as [outer, length, inner] to out as [outer, picks, inner]."""
    index = own_indices(BLOCK)
    inside = index < count
    row = index // inner
    pick = tl.load(indices + row % picks, inside, other=0).to(tl.int64)
    pick = tl.where(pick < 0, pick + length, pick)
    source = (row // picks * length + pick) * inner + index % inner
    tl.store(out + index, tl.load(x + source, inside & (pick >= 0) & (pick < length), other=0), inside)


@launcher("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis %= x.dim()
    out = x.new_empty(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    sizes = out.numel(), x.shape[axis], indices.numel(), math.prod(x.shape[axis + 1 :])
    launch(gather_kernel, blocks(out.numel(), TILE), bits(out), bits(x), indices, *sizes, BLOCK=TILE)
    return out


@triton.jit
def roll_kernel(out, x, count, shape, strides, shifts, BLOCK: tl.constexpr):
    """Each shift lies in [0, length)."""
    index = own_indices(BLOCK)
    source = index
    for axis in tl.static_range(len(shape)):
        position = index // strides[axis] % shape[axis]
        source += (tl.where(position < shifts[axis], shape[axis], 0).to(tl.int64) - shifts[axis]) * strides[axis]
    tl.store(out + index, tl.load(x + source, index < count), index < count)


@launcher("opdiff::Roll")
def roll(x: Tensor, *, shifts: Sequence[int], dims: Sequence[int] | None) -> Tensor:
    source = x if dims else x.view(-1)
    totals: dict[int, int] = {}
    for shift, dim in zip(shifts, dims or [0]):
        axis = dim % source.dim()
        totals[axis] = (totals.get(axis, 0) + shift) % max(source.shape[axis], 1)
    rolled = zip(*((source.shape[axis], source.stride(axis), total) for axis, total in totals.items()))
    out = x.new_empty(x.shape)
    launch(roll_kernel, blocks(x.numel(), TILE), bits(out), bits(x), x.numel(), *rolled, BLOCK=TILE)
    return out

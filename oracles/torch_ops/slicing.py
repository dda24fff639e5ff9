"""Slice, Gather and Roll."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..lowering import ints, lowering


@lowering("Slice")
def slice_(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Tensor | None = None) -> Tensor:
    count = len(ints(starts))
    chosen = range(count) if axes is None else ints(axes)
    for axis, start, end, step in zip(chosen, ints(starts), ints(ends), [1] * count if steps is None else ints(steps)):
        length = x.shape[axis]
        # Stepping backward, Python lets a start fall off the front, where ONNX holds it at the first element.
        picked = range(length)[max(start, -length) : end : step]
        x = x.index_select(axis, torch.tensor(list(picked), dtype=torch.int64))
    return x


@lowering("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    axis %= x.dim()
    flat = indices.reshape(-1).long()
    picked = x.index_select(axis, torch.where(flat < 0, flat + x.shape[axis], flat))
    return picked.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@lowering("opdiff::Roll")
def roll(x: Tensor, *, shifts: Sequence[int], dims: Sequence[int] | None) -> Tensor:
    return torch.roll(x, tuple(shifts), tuple(dims or ()))

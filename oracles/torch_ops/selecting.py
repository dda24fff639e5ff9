"""Operators that choose elements by their values: TopK, Unique, NonZero and Compress."""

import torch
from torch import Tensor

from ..lowering import lowering

lowering("NonZero")(lambda x: torch.nonzero(x).T)


@lowering("TopK")
def top_k(x: Tensor, k: Tensor | int, *, axis: int, largest: int = 1) -> tuple[Tensor, Tensor]:
    # torch.topk may order ties as it likes, so the indices come from a stable sort.
    order = torch.argsort(x, dim=axis, descending=bool(largest), stable=True)
    return torch.topk(x, int(k), axis, bool(largest)).values, order.narrow(axis, 0, int(k))


@lowering("Unique")
def unique(x: Tensor, *, axis: int | None, sorted: int) -> tuple[Tensor, ...]:
    if axis is not None and not x.numel():
        raise NotImplementedError("torch.unique along an axis takes few empty tensors")
    values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True, dim=axis)
    inverse = inverse.flatten()
    first = torch.zeros_like(counts).scatter_reduce(0, inverse, torch.arange(len(inverse)), "amin", include_self=False)
    if sorted:
        return values, first, inverse, counts
    order = first.argsort()
    return values.index_select(axis or 0, order), first[order], order.argsort()[inverse], counts[order]


@lowering("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None) -> Tensor:
    return (x.flatten() if axis is None else x).index_select(axis or 0, condition.nonzero().flatten())

"""Gathering and scattering by element or by index tuple."""

import math

import torch
from torch import Tensor

from ..lowering import lowering

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def _forward(indices: Tensor, length: int) -> Tensor:
    return torch.where(indices < 0, indices + length, indices).long()


@lowering("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return torch.gather(x, axis, _forward(indices, x.shape[axis]))


@lowering("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    outer = indices.shape[:-1]
    batch = [torch.arange(outer[axis]).reshape(-1, *[1] * (len(outer) - axis - 1)) for axis in range(batch_dims)]
    return x[(*batch, *indices.long().unbind(-1))]


@lowering("Scatter", "ScatterElements")
def scatter_elements(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none") -> Tensor:
    chosen = _forward(indices, x.shape[axis])
    if reduction == "none":
        return torch.scatter(x, axis, chosen, updates)
    return torch.scatter_reduce(x, axis, chosen, updates, _REDUCTIONS[reduction])


@lowering("ScatterND")
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    width = indices.shape[-1]
    if reduction == "none" and width:
        return torch.index_put(x, indices.long().unbind(-1), updates)
    places, size = math.prod(x.shape[:width]), math.prod(x.shape[width:])
    numbered = torch.arange(places).reshape(x.shape[:width])
    rows = numbered[indices.long().unbind(-1)].expand(indices.shape[:-1]).flatten()
    chosen, new = rows[:, None].expand(-1, size), updates.reshape(len(rows), size)
    return scatter_elements(x.reshape(places, size), chosen, new, axis=0, reduction=reduction).reshape(x.shape)

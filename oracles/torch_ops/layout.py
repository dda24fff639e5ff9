"""Operators that give or change a shape and leave the elements as they are."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..lowering import ints, lowering, to_torch

lowering("Identity")(lambda x: x)
lowering("Size")(lambda x: torch.tensor(x.numel()))
lowering("Shape")(lambda x, *, start=0, end=None: torch.tensor(x.shape[start:end], dtype=torch.int64))
lowering("Concat")(lambda *parts, axis: torch.cat(parts, axis))
lowering("Flatten")(lambda x, *, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))
lowering("Expand")(lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, tuple(ints(shape)))))


@lowering("Constant")
def constant(*, device: str, **attributes: Any) -> Tensor:
    [(name, value)] = [(name, value) for name, value in attributes.items() if value is not None]
    if name == "value":
        return to_torch(value, device)
    if "float" not in name and "int" not in name:
        raise NotImplementedError(f"torch has no tensor for {name}")
    return torch.tensor(value, dtype=torch.float32 if "float" in name else torch.int64, device=device)


@lowering("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    return x.reshape([x.shape[axis] if dim == 0 and not allowzero else dim for axis, dim in enumerate(ints(shape))])


@lowering("Squeeze")
def squeeze(x: Tensor, axes: Tensor | Sequence[int] | None = None) -> Tensor:
    return x.squeeze() if axes is None else x.squeeze(ints(axes))


@lowering("Unsqueeze")
def unsqueeze(x: Tensor, axes: Tensor | Sequence[int]) -> Tensor:
    rank = x.dim() + len(ints(axes))
    for axis in sorted(axis % rank for axis in ints(axes)):
        x = x.unsqueeze(axis)
    return x


@lowering("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None) -> Tensor:
    return x.permute(tuple(reversed(range(x.dim()))) if perm is None else tuple(perm))

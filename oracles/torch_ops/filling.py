"""Operators that fill a tensor by position: constants, ranges, diagonals and one-hot rows."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import ints, lowering, to_torch, torch_dtype


@lowering("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Any, device: str) -> Tensor:
    if value is None:
        return torch.zeros(ints(shape), device=device)
    return to_torch(value, device).reshape(()).expand(ints(shape)).clone()


@lowering("Range")
def range_(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    first, last, step = start.item(), limit.item(), delta.item()
    # torch refuses a range that runs against its step, where ONNX gives an empty one.
    if (last - first) * step <= 0:
        return start.new_empty(0)
    # The result type sets the precision of torch's steps, which ONNX wants in float32 or wider.
    wide = torch.float32 if start.is_floating_point() and start.element_size() == 2 else start.dtype
    return torch.arange(first, last, step, dtype=wide, device=start.device).to(start.dtype)


def _near(k: int, x: Tensor) -> int:
    """A diagonal just outside the matrix stands for all beyond it."""
    return max(-x.shape[-2] - 1, min(k, x.shape[-1] + 1))


@lowering("EyeLike")
def eye_like(x: Tensor, *, dtype: int | None, k: int) -> Tensor:
    result = torch.zeros(x.shape, device=x.device)
    result.diagonal(_near(k, x)).fill_(1)
    return result.to(x.dtype if dtype is None else torch_dtype(dtype))


@lowering("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    return (torch.triu if upper else torch.tril)(x, 0 if k is None else _near(int(k), x))


@lowering("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    classes, chosen = int(depth.item()), indices.long()
    chosen = torch.where(chosen < 0, chosen + classes, chosen)
    # An index out of range goes to a spare class, which is then cut off.
    hot = F.one_hot(torch.where((chosen >= 0) & (chosen < classes), chosen, classes), classes + 1)[..., :classes]
    return values[hot].movedim(-1, axis)

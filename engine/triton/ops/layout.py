"""Operators that give or change a shape. Those that reorder elements share one strided copy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import TILE, bits, blocks, broadcast_shape, collapsed, integers, launch
from ..tiles import locate, own_indices


@triton.jit
def copy_kernel(out, x, count, start, shape, out_strides, x_strides, BLOCK: tl.constexpr):
    index = own_indices(BLOCK)
    inside = index < count
    value = tl.load(x + start + locate(index, shape, x_strides), inside)
    tl.store(out + locate(index, shape, out_strides), value, inside)


def copy(out: Tensor, x: Tensor, start: int = 0, strides: Sequence[int] | None = None) -> Tensor:
    """Fills `out` from x. A `start` and `strides` say what a torch view cannot: steps backward."""
    layout = collapsed(out.shape, out.stride(), x.stride() if strides is None else strides)
    launch(copy_kernel, blocks(out.numel(), TILE), bits(out), bits(x), out.numel(), start, *layout, BLOCK=TILE)
    return out


def dense(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else copy(x.new_empty(x.shape), x)


@launcher("Identity")
def identity(x: Tensor) -> Tensor:
    return x


@launcher("Shape")
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return x.new_tensor(x.shape[start:end], dtype=torch.int64)


@launcher("Size")
def size(x: Tensor) -> Tensor:
    return x.new_tensor(x.numel(), dtype=torch.int64)


@launcher("Constant")
def constant(*, device: str, **attributes: Any) -> Tensor:
    [(name, value)] = [(name, value) for name, value in attributes.items() if value is not None]
    if name != "value":
        return torch.tensor(value, dtype=torch.float32 if "float" in name else torch.int64, device=device)
    array = np.array(value, order="C")
    # torch takes no bfloat16 array, but does take its bits.
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name)).to(device)


@launcher("Reshape", since=5)
def reshape(x: Tensor, target: Tensor, *, allowzero: int = 0) -> Tensor:
    return x.view([x.shape[axis] if dim == 0 and not allowzero else dim for axis, dim in enumerate(integers(target))])


@launcher("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    return x.view(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@launcher("Squeeze")
def squeeze(x: Tensor, axes: Tensor | Sequence[int] | None = None) -> Tensor:
    return x.squeeze() if axes is None else x.squeeze(integers(axes))


@launcher("Unsqueeze")
def unsqueeze(x: Tensor, axes: Tensor | Sequence[int]) -> Tensor:
    rank = x.dim() + len(integers(axes))
    added, rest = {axis % rank for axis in integers(axes)}, iter(x.shape)
    return x.view([1 if axis in added else next(rest) for axis in range(rank)])


@launcher("Expand")
def expand(x: Tensor, target: Tensor) -> Tensor:
    return dense(x.expand(broadcast_shape(x.shape, integers(target))))


@launcher("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None) -> Tensor:
    return dense(x.permute(tuple(reversed(range(x.dim())) if perm is None else perm)))


@launcher("Concat", since=4)
def concat(*parts: Tensor, axis: int) -> Tensor:
    lengths = [part.shape[axis] for part in parts]
    dims = list(parts[0].shape)
    dims[axis] = sum(lengths)
    out = parts[0].new_empty(dims)
    for place, part in zip(out.split(lengths, axis), parts):
        copy(place, part)
    return out

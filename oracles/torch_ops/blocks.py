"""Operators that repeat, cut, pad or shuffle whole blocks of a tensor."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import ints, lowering

lowering("Tile")(lambda x, repeats: x.repeat(ints(repeats)))


@lowering("Split")
def split_(x: Tensor, split: Any = None, *, axis: int, output_count: int) -> tuple[Tensor, ...]:
    if split is not None:
        return tuple(torch.split(x, ints(split), axis))
    size = math.ceil(x.shape[axis] / output_count)
    return torch.tensor_split(x, [size * part for part in range(1, output_count)], axis)


def _pad_last(x: Tensor, before: int, after: int, mode: str, filler: Tensor) -> Tensor:
    if min(before, after) < -x.shape[-1]:
        raise NotImplementedError("torch does not remove more than the axis holds")
    x = x[..., max(-before, 0) : x.shape[-1] - max(-after, 0)]
    before, after, length = max(before, 0), max(after, 0), x.shape[-1]
    if not before and not after:
        return x
    if mode == "constant":
        # F.pad takes its value as a Python float, which would round a large integer.
        return torch.cat([filler.expand(*x.shape[:-1], before), x, filler.expand(*x.shape[:-1], after)], -1)
    if mode != "edge" and max(before, after) > length - (mode == "reflect"):
        raise NotImplementedError("torch does not pad by more than the axis holds")
    if not x.numel():
        return x.new_empty(*x.shape[:-1], before + length + after)
    rows = F.pad(x.reshape(1, -1, length), (before, after), {"edge": "replicate", "wrap": "circular"}.get(mode, mode))
    return rows.reshape(*x.shape[:-1], -1)


@lowering("Pad")
def pad(
    x: Tensor,
    pads: Any,
    constant_value: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
    value: float = 0.0,
) -> Tensor:
    filler = torch.tensor(value, device=x.device).to(x.dtype) if constant_value is None else constant_value.reshape(())
    chosen, amounts = range(x.dim()) if axes is None else ints(axes), ints(pads)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
        x = _pad_last(x.movedim(axis, -1), before, after, mode, filler).movedim(-1, axis)
    return x


@lowering("CenterCropPad")
def center_crop_pad(x: Tensor, shape: Tensor, *, axes: Sequence[int] | None) -> Tensor:
    amounts = [[0, 0] for _ in x.shape]
    for axis, wanted in zip(range(x.dim()) if axes is None else axes, ints(shape)):
        before = math.trunc((wanted - x.shape[axis]) / 2)
        amounts[axis] = [before, wanted - x.shape[axis] - before]
    return F.pad(x, [amount for pair in reversed(amounts) for amount in pair])


def _regrouped(x: Tensor, groups: int, size: int) -> Tensor:
    """The channels, read as groups of `size`, in transposed order."""
    return x.unflatten(1, (groups, size)).transpose(1, 2).flatten(1, 2)


@lowering("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    area = blocksize**2
    return F.pixel_shuffle(_regrouped(x, area, x.shape[1] // area) if mode == "DCR" else x, blocksize)


@lowering("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    result = F.pixel_unshuffle(x, blocksize)
    return _regrouped(result, x.shape[1], result.shape[1] // max(x.shape[1], 1)) if mode == "DCR" else result


@lowering("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int) -> Tensor:
    rows = [torch.cat([row[:n].flip(0), row[n:]]) for row, n in zip(x.unbind(batch_axis), ints(lengths))]
    return torch.stack(rows, batch_axis) if rows else x

"""Pooling over windows and over whole images, and MaxUnpool."""

from math import inf, prod
from typing import Any

import torch
from torch import Tensor

from ..lowering import ints, lowering
from ..sliding import Window, pad, spatial, window


def _explicit(x: Tensor, attributes: dict[str, Any]) -> tuple[Window, list[int]]:
    """The window, and for each axis a padding at the end that takes in whatever ceil_mode adds."""
    at = window(x.shape[2:], attributes["kernel_shape"], attributes)
    ends = list(at.afters)
    if attributes.get("ceil_mode") and attributes["auto_pad"] == "NOTSET":
        for axis, length in enumerate(x.shape[2:]):
            covered = length + at.befores[axis] + at.afters[axis]
            overhang = (at.extents[axis] - covered) % at.strides[axis]
            starts_beyond = covered + overhang - at.extents[axis] >= length + at.befores[axis]
            ends[axis] += overhang - at.strides[axis] * starts_beyond
    return at, ends


@lowering("MaxPool")
def max_pool(x: Tensor, **attributes: Any) -> tuple[Tensor, Tensor]:
    function, (at, ends), lengths = spatial("max_pool", x), _explicit(x, attributes), x.shape[2:]
    # Integers go through float32, where the padding can lie below them all.
    padded = pad(x if x.is_floating_point() else x.float(), at.befores, ends, -inf)
    y, found = function(padded, at.kernel, at.strides, 0, at.dilations, return_indices=True)
    numbers = torch.arange(prod(lengths))
    if attributes["storage_order"]:
        numbers = numbers.reshape(lengths[::-1]).permute(*reversed(range(len(lengths))))
    numbers = pad(numbers.reshape(lengths), at.befores, ends, -1)
    # A window that holds only -inf ties with its padding; its one element, if it has one, has the highest number.
    fallback = function(numbers[None, None].double(), at.kernel, at.strides, 0, at.dilations).long()
    local = numbers.flatten()[found]
    planes = torch.arange(prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(lengths)) * prod(lengths)
    return y.to(x.dtype), planes + torch.where(local < 0, fallback, local)


def _windows(x: Tensor, at: Window) -> Tensor:
    """The taps of each window, along a last axis."""
    for axis, (extent, stride, dilation) in enumerate(zip(at.extents, at.strides, at.dilations)):
        x = x.unfold(2 + axis, extent, stride)[..., ::dilation]
    return x.flatten(-len(at.kernel))


@lowering("AveragePool")
def average_pool(x: Tensor, **attributes: Any) -> Tensor:
    function, (at, ends) = spatial("avg_pool", x), _explicit(x, attributes)
    include = bool(attributes["count_include_pad"])
    # Only in three dims does torch refuse a window that fits the image just with its padding.
    room = [length + 2 * before * (x.dim() < 5 and length > 0) for before, length in zip(at.befores, x.shape[2:])]
    fits = all(2 * before <= size <= length for before, size, length in zip(at.befores, at.kernel, room))
    if fits and at.befores == at.afters and at.extents == at.kernel:
        ceil_mode = bool(attributes.get("ceil_mode")) and attributes["auto_pad"] == "NOTSET"
        y: Tensor = function(x, at.kernel, at.strides, at.befores, ceil_mode, include)
        return y
    counted = pad(torch.ones(1, 1, *x.shape[2:]), at.befores, at.afters, include)
    counted = pad(counted, [0] * len(ends), [end - after for end, after in zip(ends, at.afters)])
    wide = torch.promote_types(x.dtype, torch.float32)
    return (_windows(pad(x, at.befores, ends), at).sum(-1, dtype=wide) / _windows(counted, at).sum(-1)).to(x.dtype)


@lowering("LpPool")
def lp_pool(x: Tensor, **attributes: Any) -> Tensor:
    """torch's own lp_pool takes no absolute value, and so is no norm for odd p."""
    if 0 in x.shape[2:]:
        raise NotImplementedError("torch unfolds no empty image")
    at, ends = _explicit(x, attributes)
    norm: Tensor = torch.linalg.vector_norm(_windows(pad(x, at.befores, ends), at), attributes["p"], -1)
    return norm


lowering("GlobalAveragePool")(lambda x: x.mean(tuple(range(2, x.dim())), keepdim=True))
lowering("GlobalMaxPool")(lambda x: x.amax(tuple(range(2, x.dim())), keepdim=True))
lowering("GlobalLpPool")(lambda x, *, p: torch.linalg.vector_norm(x, p, tuple(range(2, x.dim())), keepdim=True))


@lowering("MaxUnpool")
def max_unpool(x: Tensor, indices: Tensor, size: Tensor | None = None, **attributes: Any) -> Tensor:
    at = window(x.shape[2:], attributes["kernel_shape"], attributes)
    axes = zip(x.shape[2:], at.strides, at.kernel, at.befores, at.afters)
    shape = [*x.shape[:2], *((n - 1) * stride + kernel - before - after for n, stride, kernel, before, after in axes)]
    shape = shape if size is None else ints(size)
    if x.numel() == 0:
        return x.new_zeros(shape)
    # ONNX numbers the whole tensor and torch each plane, so the tensor becomes one plane.
    plane = torch.ops.aten.max_unpool2d(x.reshape(1, 1, -1), indices.reshape(1, 1, -1), [1, prod(shape)])
    return torch.reshape(plane, shape)

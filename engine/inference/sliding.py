"""The geometry of a window that slides over an image, which convolutions and pools share."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..errors import require
from ..ir.dims import Dim, Shape, at_most, ceil_divide, is_positive, maximum
from ..ir.dtypes import INT64, Array
from ..ir.graph import TensorType
from ..numerics.tensor import Tensor
from .rules import check_flags

OUTSIDE = -1
"""In an array of positions: a tap that falls on no element."""
SAME = ("SAME_UPPER", "SAME_LOWER")


class Slide(NamedTuple):
    """One spatial axis. The fields are dims in a shape rule and integers in a kernel."""

    length: Any
    kernel: Any
    stride: int
    dilation: int
    before: Any
    after: Any
    count: Any
    """How many places the window takes."""

    @property
    def extent(self) -> Any:
        return (self.kernel - 1) * self.dilation + 1

    def coordinates(self) -> Array:
        """[kernel, count]: where each tap of each window falls, in the padding or not."""
        return np.add.outer(np.arange(self.kernel) * self.dilation, np.arange(self.count) * self.stride - self.before)

    def reads(self) -> Array:
        """[kernel, count]: the element that each tap of each window reads."""
        at = self.coordinates()
        return np.where((at >= 0) & (at < self.length), at, OUTSIDE)

    def readers(self) -> Array:
        """[kernel, length]: the window whose tap reads each element."""
        offsets = np.add.outer(-np.arange(self.kernel) * self.dilation, np.arange(self.length) + self.before)
        window, rest = np.divmod(offsets, self.stride)
        return np.where((rest == 0) & (window >= 0) & (window < self.count), window, OUTSIDE)


def spatial_dims(x: TensorType) -> Shape:
    require(x.rank >= 3, f"the input has rank {x.rank}, but needs a batch, channels and a spatial dim")
    return x.shape[2:]


def per_axis(attributes: Mapping[str, Any], name: str, count: int, least: int) -> Sequence[int]:
    """A list attribute of `count` integers, none below `least`, which is also their default."""
    values: Sequence[int] = (least,) * count if attributes.get(name) is None else attributes[name]
    require(len(values) == count, f"{name} has {len(values)} entries, but needs {count}")
    require(all(value >= least for value in values), f"{name} is {list(values)}, but none may be below {least}")
    return values


def padding_mode(attributes: Mapping[str, Any]) -> str:
    mode: str = attributes.get("auto_pad", "NOTSET")
    require(mode in ("NOTSET", "VALID", *SAME), f"auto_pad cannot be {mode!r}")
    require(mode == "NOTSET" or attributes["pads"] is None, f"pads are given together with auto_pad={mode}")
    return mode


def split_padding(total: Dim, mode: str) -> tuple[Dim, Dim]:
    half = total // 2
    return (half, total - half) if mode == "SAME_UPPER" else (total - half, half)


def slides(lengths: Sequence[Dim], kernel: Sequence[Dim], attributes: Mapping[str, Any]) -> list[Slide]:
    """Reads whichever of auto_pad, pads, strides, dilations and ceil_mode the operator has."""
    rank, mode, ceil_mode = len(lengths), padding_mode(attributes), attributes.get("ceil_mode", 0)
    check_flags(ceil_mode=ceil_mode)
    strides, dilations = per_axis(attributes, "strides", rank, 1), per_axis(attributes, "dilations", rank, 1)
    pads = per_axis(attributes, "pads", 2 * rank, 0)
    result = []
    for axis, (length, size, stride, dilation) in enumerate(zip(lengths, kernel, strides, dilations)):
        require(not at_most(size, 0), f"the kernel has length {size}")
        extent = (size - 1) * dilation + 1
        if mode in SAME:
            count = ceil_divide(length, stride)
            before, after = split_padding(maximum((count - 1) * stride + extent - length, 0), mode)
        else:
            before, after = pads[axis], pads[rank + axis]
            room = length + before + after - extent
            count = room // stride + 1
            if ceil_mode and mode == "NOTSET":
                # A last window that would start beyond the image is dropped.
                last = ceil_divide(room, stride)
                count = last + (1 if at_most(after + stride, extent) else is_positive(length + before - last * stride))
            require(not at_most(count, 0), f"a window of {extent} does not fit a padded length of {room + extent}")
        result.append(Slide(length, size, stride, dilation, before, after, count))
    return result


def flat_positions(axes: Sequence[Array], lengths: Sequence[int]) -> Array:
    """Joins the [taps, places] positions of each axis into one such array, row-major on both sides."""
    flat = np.zeros((1, 1), INT64)
    for at, length in zip(axes, lengths):
        outer, inner = flat[:, None, :, None], at[None, :, None, :]
        joined = np.where((outer == OUTSIDE) | (inner == OUTSIDE), OUTSIDE, outer * length + inner)
        flat = joined.reshape(flat.shape[0] * at.shape[0], flat.shape[1] * at.shape[1])
    return flat


def window_positions(axes: Sequence[Slide]) -> Array:
    return flat_positions([axis.reads() for axis in axes], [axis.length for axis in axes])


def reader_positions(axes: Sequence[Slide]) -> Array:
    return flat_positions([axis.readers() for axis in axes], [axis.count for axis in axes])


def with_outside(x: Tensor, kept: int = 2) -> Tensor:
    """Flattens all but the first `kept` axes, and appends the zero that the position OUTSIDE reads."""
    flat = x.reshape(*x.shape[:kept], prod(x.shape[kept:]))
    return flat.moved(lambda array: np.concatenate([array, np.zeros((*x.shape[:kept], 1), array.dtype)], -1))


def patches(x: Tensor, positions: Array) -> Tensor:
    """[batch, channels, taps, places]."""
    return with_outside(x)[:, :, positions]

"""Operators that repeat, cut, pad or shuffle whole blocks of a tensor."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import FLOAT32, INT32, INT64
from ..contents import contents
from ..nodes import Builder, generator


@generator("Tile")
def tile(g: Builder) -> None:
    x = g.operand(0, 4)
    g.emit(x, repeats=[0 if g.empty and g.chance(0.3) else g.choice((1, 1, 2, 2, 3)) for _ in x.shape])


def parts(g: Builder, length: int, count: int) -> list[int]:
    """`count` lengths that add up to `length`. Unless the example is empty, they mostly hold something."""
    least = int(length >= count and not g.empty and not g.chance(0.1))
    spare = length - least * count
    cuts = [0, *sorted(g.integer(0, spare) for _ in range(count - 1)), spare]
    return [least + int(size) for size in np.diff(cuts)]


@generator("Split")
def split(g: Builder) -> None:
    x = g.operand(1)
    axis = g.axis(x.rank, negative=g.version >= 11) if g.chance(0.8) else None
    length = x.shape[axis or 0]
    if g.chance(0.55):
        count = g.integer(1, min(length + 1, 4))
        g.emit(x, split=parts(g, length, count), axis=axis, outputs=count)
    elif g.has("num_outputs"):
        count = g.choice([n for n in range(1, 6) if -(-length // n) * (n - 1) <= length])
        g.emit(x, num_outputs=count, axis=axis, outputs=count)
    else:
        g.emit(x, axis=axis, outputs=g.choice([n for n in range(1, 6) if length % n == 0]))


def _pad_amounts(g: Builder, length: int, mode: str | None, cropping: bool, long: bool) -> list[int]:
    copies = mode not in (None, "constant")
    if copies and length == 0:
        return [0, 0]
    if cropping and not copies and g.chance(0.1):
        # One side removes more than there is, and the other makes up for it.
        excess = g.integer(1, 2)
        return g.permutation([-length - excess, excess + g.integer(not g.empty, 2)])
    removed = []
    for _ in range(2):
        removed.append(g.integer(0, max(length - (copies or not g.empty), 0)) if cropping and g.chance() else 0)
        length -= removed[-1]
    most = min(2 * length + 2, 12) if long else min(length - 1, 3) if mode == "reflect" else 2
    return [-amount or g.integer(0, most) for amount in removed]


@generator("Pad")
def pad(g: Builder) -> None:
    x = g.operand(0 if g.chance(0.1) else 1, 4)
    mode = g.maybe("constant", "edge", "reflect", *(["wrap", "wrap"] if g.version >= 19 else []))
    axes = g.axes(x.rank) if g.has("axes") and x.rank and g.chance() else None
    cropping, long = g.chance(0.3), g.chance(0.25) and x.rank < 4
    amounts = [_pad_amounts(g, x.shape[axis], mode, cropping, long) for axis in axes or range(x.rank)]
    named: dict[str, Any] = {"pads": [pair[side] for side in (0, 1) for pair in amounts]}
    if g.chance(0.6 if mode in (None, "constant") else 0.1):
        if g.has("value"):
            named["value"] = contents(g, FLOAT32, (), "finite").item()
        else:
            named["constant_value"] = contents(g, x.dtype, ())
    g.emit(x, **named, axes=axes and np.array(axes, INT32 if g.chance(0.25) else INT64), mode=mode)


@generator("CenterCropPad")
def center_crop_pad(g: Builder) -> None:
    x = g.operand(1, 4)
    axes = g.axes(x.rank) if g.chance() else None
    shape = [max(x.shape[axis] + g.signed(4), int(not g.empty)) for axis in axes or range(x.rank)]
    g.emit(x, shape=np.array(shape, g.dtype("Tind")), axes=axes)


@generator("DepthToSpace", "SpaceToDepth")
def blocks(g: Builder) -> None:
    size = g.choice((1, 2, 2, 2, 3, 4))
    units = (1, size * size, 1, 1) if g.op == "DepthToSpace" else (1, 1, size, size)
    x = g.operand(
        4,
        4,
        shape=lambda: [dim * unit for dim, unit in zip(g.shape(4, 4), units)],
        fits=lambda shape: not any(dim % unit for dim, unit in zip(shape, units)),
    )
    g.emit(x, blocksize=size, mode=g.maybe("DCR", "CRD", "CRD") if g.has("mode") else None)


@generator("ReverseSequence")
def reverse_sequence(g: Builder) -> None:
    x = g.operand(2, 4)
    time_axis = g.maybe(0, 1, 1)
    steps, batch = x.shape[time_axis or 0], x.shape[1 - (time_axis or 0)]
    lengths = g.rng().integers(0 if g.chance(0.3) else min(steps, 1), steps + 1, batch)
    g.emit(x, g.given(lengths), time_axis=time_axis, batch_axis=0 if time_axis else g.maybe(1))

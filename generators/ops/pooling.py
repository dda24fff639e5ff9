"""Pooling over windows and over whole images, and MaxUnpool."""

from math import prod
from typing import Any

import numpy as np

from ...engine.errors import InvalidModel
from ...engine.inference.sliding import SAME
from ...engine.ops.pooling import settled_slides
from ..builder import Ref
from ..nodes import Builder, generator
from ..sliding import image, steps, window


def pool_attributes(g: Builder, x: Ref) -> dict[str, Any]:
    kernel, attributes = window(g, x.shape[2:], wide_pads=0.04)
    attributes |= {"kernel_shape": kernel, "ceil_mode": g.flag() if g.has("ceil_mode") else None}
    if attributes["ceil_mode"] and attributes["strides"] and g.chance(0.3):
        # Rounding up lets the only window be longer than the image.
        axis = g.integer(0, len(kernel) - 1)
        kernel[axis] = x.shape[2 + axis] + g.integer(0, attributes["strides"][axis] - 1)
    if 0 in x.shape[2:]:
        # Any other padding of an empty image gives windows of padding alone.
        attributes |= {"auto_pad": g.choice(SAME), "pads": None}
    # Where the windows' places are open, it is ceil_mode or a stride that makes them so.
    for name in ("ceil_mode", "strides"):
        try:
            given = attributes | {
                "auto_pad": attributes["auto_pad"] or "NOTSET",
                "ceil_mode": attributes["ceil_mode"] or 0,
            }
            settled_slides(x.shape[2:], given, drops_last=g.version >= 22 and g.op != "LpPool")
        except InvalidModel:
            attributes[name] = None
    return attributes


@generator("MaxPool")
def max_pool(g: Builder) -> None:
    x = image(g)
    g.emit(x, outputs=1 + g.chance(0.4), storage_order=g.maybe(0, 1), **pool_attributes(g, x))


@generator("AveragePool")
def average_pool(g: Builder) -> None:
    x = image(g)
    g.emit(x, count_include_pad=g.flag(), **pool_attributes(g, x))


@generator("LpPool")
def lp_pool(g: Builder) -> None:
    x = image(g)
    g.emit(x, p=g.maybe(1, 2, 3, 4), **pool_attributes(g, x))


@generator("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(g: Builder) -> None:
    g.emit(image(g, ranks=(1, 2, 2, 2, 3, 4), hollow=False), p=g.maybe(1, 2, 3, 4) if g.has("p") else None)


@generator("MaxUnpool")
def max_unpool(g: Builder) -> None:
    x = image(g, hollow=False)
    rank, counts = x.rank - 2, x.shape[2:]
    kernel, strides = [g.integer(1, 3) for _ in counts], steps(g, "strides", rank)
    padded, stated = g.chance(0.4), g.chance(0.4)
    befores = [g.integer(0, (size - 1) // 2) if padded else 0 for size in kernel]
    afters = [g.integer(0, size // 2) if padded else 0 for size in kernel]
    rng, lengths, coordinates = g.rng(), [], []
    for axis, (count, size, stride) in enumerate(zip(counts, kernel, strides or [1] * rank)):
        spare = g.integer(0, stride - 1) if stated else 0
        lengths.append((count - 1) * stride + size - befores[axis] - afters[axis] + spare)
        starts = np.indices(x.shape)[axis + 2] * stride - befores[axis]
        coordinates.append(np.clip(starts + rng.integers(0, size, x.shape), 0, lengths[-1] - 1))
    # Each index lies in its own window, as one from MaxPool would.
    planes = np.arange(prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * rank) * prod(lengths)
    indices = g.given((planes + np.ravel_multi_index(tuple(coordinates), lengths)).astype(np.int64))
    size_input = [*x.shape[:2], *lengths] if stated else None
    g.emit(
        x,
        indices,
        output_shape=size_input,
        kernel_shape=kernel,
        strides=strides,
        pads=befores + afters if padded else None,
    )

"""Convolutions and pooling, with the neighbours that optimizers fold into them."""

from typing import Any

import numpy as np

from ..builder import Ref
from .activations import ACTIVATIONS, activation
from .idiom import Idiom, template
from .products import batch_norm

# From a multiple of the vector width on, runtimes change to a blocked layout.
_CHANNELS = (1, 2, 3, 4, 4, 8, 8, 16)


def image(p: Idiom) -> Ref:
    def shape(rank: int) -> tuple[int, ...]:
        return (p.g.choice((1, 1, 2)), p.g.choice(_CHANNELS), *(p.g.integer(2, 5) for _ in range(rank - 2)))

    return p.input((4,), least=3, shape=None if p.g.nodes else shape)


def window(p: Idiom, x: Ref, *, pads: float = 0.4) -> dict[str, Any]:
    g = p.g
    kernel = [max(min(g.choice((1, 1, 2, 3, 3)), length), 1) for length in x.shape[2:]]
    named: dict[str, Any] = {"kernel_shape": kernel}
    if g.chance(pads):
        named["pads"] = [g.integer(0, size - 1) for size in kernel * 2]
    elif g.chance(0.35):
        named["auto_pad"] = g.choice(("VALID", "SAME_UPPER", "SAME_LOWER", "NOTSET"))
    if g.chance(0.25):
        named["strides"] = [g.integer(1, 2) for _ in kernel]
    return named


def filters(p: Idiom, x: Ref, op: str = "Conv") -> tuple[tuple[int, ...], int, dict[str, Any]]:
    """The shape of the weights, the number of output channels, and the attributes."""
    g, channels, named = p.g, x.shape[1], window(p, x)
    group = g.choice((1, 1, 1, max(channels, 1), 1 if channels % 2 else 2))
    maps = group * g.choice((1, 1, 2)) if group > 1 else g.choice((channels, *_CHANNELS))
    leading = (channels, maps // group) if op == "ConvTranspose" else (maps, channels // group)
    if op == "ConvTranspose":
        named.pop("auto_pad", None)
    return (*leading, *named["kernel_shape"]), maps, named | {"group": group if group > 1 else None}


def conv(p: Idiom, x: Ref, op: str = "Conv") -> Ref:
    shape, maps, named = filters(p, x, op)
    bias = [p.weights((maps,)) * p.dtype.type(not p.g.chance(0.1))] if p.g.chance(0.6) else []
    return p.add(op, x, p.weights(shape, "unit"), *bias, **named)


def _per_channel(p: Idiom, x: Ref) -> Any:
    column = (x.shape[1], *[1] * (x.rank - 2))
    return p.weights(p.g.choice((column, column, (1, *column), (), (1,))))


_AFFINE = "BatchNormalization|Mul|Add"


def _affine(p: Idiom, x: Ref) -> Ref:
    op = p.pick(_AFFINE)
    return batch_norm(p, x) if op == "BatchNormalization" else p.add(op, x, _per_channel(p, x))


@template(f"Conv|ConvTranspose {_AFFINE} {_AFFINE} Relu", weight=4)
def conv_then_affine(p: Idiom) -> Ref:
    y = _affine(p, conv(p, image(p), p.pick("Conv|Conv|Conv|ConvTranspose")))
    y = _affine(p, y) if p.g.chance(0.3) else y
    return p.add("Relu", y) if p.includes("Relu", 0.2) else y


@template("Mul Add Conv")
def affine_then_conv(p: Idiom) -> Ref:
    x = image(p)
    y = p.add("Mul", x, _per_channel(p, x))
    return conv(p, p.add("Add", y, _per_channel(p, y)) if p.includes("Add", 0.7) else y)


@template(f"Conv Conv Add|Sum {ACTIVATIONS}", weight=4)
def conv_activation(p: Idiom) -> Ref:
    x = image(p)
    y = conv(p, x)
    if p.includes("Add|Sum"):
        other = p.fed(y.shape)
        if p.g.chance():
            other = p.add("Conv", other, p.weights((y.shape[1], y.shape[1], *[1] * (y.rank - 2)), "unit"))
        y = p.add(p.pick("Add|Add|Sum"), y, x if x.shape == y.shape and p.g.chance() else other)
        if not p.includes(ACTIVATIONS, 0.7):
            return y
    return activation(p, y)


@template("Pad Cast Conv|MaxPool|AveragePool", weight=4, since=9)
def padded_window(p: Idiom) -> Ref:
    g, x = p.g, image(p)
    axes = g.permutation(range(2, x.rank)) if g.opset >= 18 and g.chance(0.4) else None
    amounts = (1, 0, -1) if g.chance(0.1) else (1, 1, 0, 2)
    pads = [g.choice(amounts) * (axis > 1) for axis in [*(axes or range(x.rank))] * 2]
    value, mode = g.choice((None, None, 0.0, 0.0, 1.0, -np.inf)), g.choice((None, None, "constant", "edge"))
    spelled = axes and [g.spelled(axis, x.rank) for axis in axes]
    y = p.add("Pad", x, pads=pads, constant_value=value, axes=spelled, mode=mode)
    y = p.add("Cast", y, to=y.dtype) if p.includes("Cast", 0.05) else y
    op = p.pick("Conv|MaxPool|AveragePool")
    if op == "Conv":
        return conv(p, y)
    counted = g.flag() if op == "AveragePool" else None
    return p.add(op, y, count_include_pad=counted, ceil_mode=g.choice((None, None, 1)), **window(p, y))


_FOLLOWERS = (
    "MaxPool|AveragePool|GlobalAveragePool|GlobalMaxPool|Concat|Resize|Transpose|BatchNormalization|Mul|ReduceSum"
    "|Sigmoid|Reshape"
)


@template(f"Transpose Conv {_FOLLOWERS} Conv", weight=3)
def conv_in_a_network(p: Idiom) -> Ref:
    """Whatever stands beside a convolution may be moved into its memory layout."""
    g, x = p.g, image(p)
    if g.chance(0.2):
        x = p.add("Transpose", x, perm=[0, x.rank - 1, *range(1, x.rank - 1)])
    y, op = conv(p, x), p.pick(_FOLLOWERS)
    if op == "Resize" and g.chance(0.7):
        scales = np.array([1, 1, *(g.integer(1, 3) for _ in y.shape[2:])], np.float32)
        modes = {"mode": g.maybe("linear"), "nearest_mode": g.maybe("floor", "floor", "ceil")}
        coordinates = g.maybe("asymmetric", "asymmetric", "align_corners")
        roi = np.zeros(0, np.float32) if g.opset < 13 else None
        y = p.add(op, y, roi=roi, scales=scales, coordinate_transformation_mode=coordinates, **modes)
    elif op == "Concat":
        y = p.add(op, y, y, axis=1)
    else:
        y = batch_norm(p, y) if op == "BatchNormalization" else p.around(op, y)
    return conv(p, y) if y.rank > 2 and y.dtype == p.dtype and g.chance(0.3) else y

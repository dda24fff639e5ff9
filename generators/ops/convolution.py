"""Convolutions, and Col2Im."""

from math import prod
from typing import Any

import numpy as np

from ...engine.inference.sliding import SAME, slides
from ...engine.ir.dtypes import FLOAT32, FLOATS, INT32, INTEGERS, DType
from ..builder import Ref
from ..nodes import Builder, generator
from ..sliding import auto_pad, image, image_shape, steps, window
from .quantization import codes, scales, zero_points


def _divisor(g: Builder, channels: int) -> int:
    """A number of groups: mostly one, and often one per channel."""
    divisors = [count for count in range(1, max(channels, 2) + 1) if channels % count == 0]
    return g.choice([*divisors, divisors[-1]]) if g.chance(0.4) else 1


def _maps_per_group(g: Builder, group: int) -> int:
    return g.width(most=17) if group < 4 else g.choice((1, 1, 2))


def output_lengths(x: Ref, kernel: list[int], attributes: dict[str, Any]) -> list[int]:
    given = {name: value for name, value in attributes.items() if name != "auto_pad" or value}
    return [axis.count for axis in slides(x.shape[2:], kernel, given)]


def filter_bank(g: Builder, x: Ref) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The shape of a weight for this input, and the attributes that go with it."""
    group = _divisor(g, x.shape[1])
    kernel, attributes = window(g, x.shape[2:])
    attributes |= {"group": group if group > 1 else g.maybe(1), "kernel_shape": g.maybe(kernel)}
    return (group * _maps_per_group(g, group), x.shape[1] // group, *kernel), attributes


def drawn_weight(g: Builder, dtype: DType, shape: tuple[int, ...]) -> Ref:
    # Constant weights take the runtimes' prepacked paths.
    return g.fresh(dtype, shape, "any" if g.chance(0.15) else "moderate", g.choice(("input", "initializer")))


def drawn_bias(g: Builder, dtype: DType, maps: int) -> Ref | None:
    return g.tensor(dtype, (maps,), "finite") if g.chance() else None


@generator("Conv")
def conv(g: Builder) -> None:
    x = image(g)
    shape, attributes = filter_bank(g, x)
    g.emit(x, drawn_weight(g, x.dtype, shape), drawn_bias(g, x.dtype, shape[0]), **attributes)


@generator("ConvTranspose")
def conv_transpose(g: Builder) -> None:
    x = image(g, hollow=False)
    rank, group, mode = x.rank - 2, _divisor(g, x.shape[1]), auto_pad(g)
    strides, dilations = steps(g, "strides", rank), steps(g, "dilations", rank)
    stated, padded = g.chance(0.2), mode in (None, "NOTSET") and g.chance()
    extended = (stated or mode not in SAME) and g.chance(0.4)
    kernel, extras, befores, afters, lengths = [], [], [], [], []
    for count, stride, dilation in zip(x.shape[2:], strides or [1] * rank, dilations or [1] * rank):
        size = max(g.integer(1, 4 if rank < 3 else 2), -(-(stride - 1) // dilation) + 1 if mode in SAME else 1)
        extras.append(g.integer(0, max(stride, dilation) - 1) if extended else 0)
        full = stride * (count - 1) + extras[-1] + (size - 1) * dilation + 1
        befores.append(g.integer(0, min(size, full - 1)))
        afters.append(g.integer(0, min(size, full - 1 - befores[-1])))
        longer = mode not in SAME and extras[-1] + 1 < stride and g.chance(0.2)
        cut = -1 if longer else g.integer(0, min(size, full - 1))
        lengths.append(full - (cut if g.version >= 11 else max(cut, 0) // 2 * 2))
        kernel.append(size)
    maps = _maps_per_group(g, group)
    g.emit(
        x,
        drawn_weight(g, x.dtype, (x.shape[1], maps, *kernel)),
        drawn_bias(g, x.dtype, maps * group),
        auto_pad=mode,
        strides=strides,
        dilations=dilations,
        pads=befores + afters if padded else None,
        output_padding=extras if extended else None,
        output_shape=lengths if stated else None,
        group=group if group > 1 else g.maybe(1),
        kernel_shape=g.maybe(kernel),
    )


@generator("Col2Im")
def col2im(g: Builder) -> None:
    batch, channels, *lengths = image_shape(g, (2, 2, 2, 3))
    kernel, attributes = window(g, lengths)
    del attributes["auto_pad"]
    blocks = prod(axis.count for axis in slides(lengths, kernel, attributes))
    shape = (batch, min(channels, 4) * prod(kernel), blocks)
    x = g.operand(3, 3, among=FLOATS | INTEGERS, shape=lambda: shape, fits=lambda dims: dims[1:] == shape[1:])
    g.emit(x, image_shape=lengths, block_shape=kernel, **attributes)


@generator("DeformConv")
def deform_conv(g: Builder) -> None:
    x = image(g, "finite", (2, 2, 2, 2, 1, 3), hollow=False)
    shape, attributes = filter_bank(g, x)
    groups, counts = min(_divisor(g, x.shape[1]), 4), output_lengths(x, list(shape[2:]), attributes)
    groups = groups if x.shape[1] % groups == 0 else 1
    taps = groups * prod(shape[2:])
    offset = g.fresh(x.dtype, (x.shape[0], taps * len(counts), *counts), g.choice(("unit", "moderate")))
    mask = g.tensor(x.dtype, (x.shape[0], taps, *counts), "moderate") if g.chance() else None
    w, bias = drawn_weight(g, x.dtype, shape), drawn_bias(g, x.dtype, shape[0])
    g.emit(x, w, offset, bias, mask, offset_group=groups if groups > 1 else g.maybe(1), **attributes)


def _quantized_operands(g: Builder) -> tuple[Ref, Ref, dict[str, Any]]:
    x = image(g) if g.nodes else g.given(codes(g, g.dtype(), image_shape(g)))
    shape, attributes = filter_bank(g, x)
    return x, g.given(codes(g, g.dtype("T2"), shape), g.choice(("input", "initializer"))), attributes


@generator("ConvInteger")
def conv_integer(g: Builder) -> None:
    x, w, attributes = _quantized_operands(g)
    x_zero = zero_points(g, x.dtype, ()) if g.chance() else None
    w_zero = zero_points(g, w.dtype, w.shape[: g.chance(0.3)]) if g.chance() else None
    g.emit(x, w, x_zero_point=x_zero, w_zero_point=w_zero, **attributes)


def qlinear_operands(g: Builder, x: Ref, w: Ref) -> list[Ref | None]:
    """Those two, with scales, zero points and a bias."""
    operands, typical = [], np.sqrt(max(prod(w.shape[1:]), 1))
    for each, shape in ((x, ()), (w, w.shape[: g.chance(0.4)])):
        # Tools give every channel of a weight the same zero point, and some runtimes count on it.
        offset = np.full(shape, zero_points(g, each.dtype, ())) if g.chance(0.7) else zero_points(g, each.dtype, shape)
        operands += [each, g.setting(scales(g, FLOAT32, shape, 0.125)), g.setting(offset)]
        if each.tensor.size:
            typical *= max(float(np.abs(each.tensor.value - offset.astype(float).mean()).mean()), 1.0)
    # A bias and an output scale that fit the sums keep most results from saturating.
    bias = (g.rng().standard_normal(w.shape[0]) * typical).astype(INT32) if g.chance() else None
    y_scale = scales(g, FLOAT32, (), typical * 0.125**2 / 40)
    y_zero = zero_points(g, g.dtype("T3"), ())
    return [*operands, g.setting(y_scale), g.setting(y_zero), None if bias is None else g.setting(bias)]


@generator("QLinearConv")
def qlinear_conv(g: Builder) -> None:
    x, w, attributes = _quantized_operands(g)
    g.emit(*qlinear_operands(g, x, w), **attributes)

"""The com.microsoft operators on quantized tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...engine.ir.dtypes import BOOL, FLOAT32, DType, limits
from ..builder import Ref
from ..nodes import Builder, generator
from ..sliding import image, image_shape
from .activations import coefficient
from .convolution import filter_bank, qlinear_operands
from .pooling import pool_attributes
from .quantization import codes, dequantize, quantize, scales, zero_points

generator("com.microsoft::QuantizeLinear")(quantize)
generator("com.microsoft::DequantizeLinear")(dequantize)


def _input(g: Builder, least_rank: int = 0, parameter: str = "T") -> Ref:
    if g.nodes:
        return g.operand(least_rank, parameter=parameter)
    return g.given(codes(g, g.dtype(parameter), g.shape(least_rank)))


def _grid(g: Builder, dtype: DType, typical: float = 0.05, *, optional: bool = True) -> tuple[Ref, Ref | None]:
    """A scale and a zero point."""
    scale = g.setting(scales(g, FLOAT32, (), typical))
    return scale, None if optional and g.chance(0.08) else g.setting(zero_points(g, dtype, ()))


def _other(g: Builder, x: Ref, shape: Sequence[int]) -> Ref:
    return g.given(codes(g, x.dtype, shape))


@generator("com.microsoft::QLinearSigmoid", "com.microsoft::QLinearLeakyRelu")
def unary(g: Builder) -> None:
    x, is_leaky = _input(g), g.has("alpha")
    grids = *_grid(g, x.dtype), *_grid(g, x.dtype, 0.05 if is_leaky else 1 / 128)
    g.emit(x, *grids, alpha=coefficient(g) if is_leaky else None)


@generator("com.microsoft::QLinearSoftmax")
def softmax(g: Builder) -> None:
    x = _input(g, 1)
    # The quantizer spreads the codes over [0, 1).
    usual = g.setting(np.float32(1 / 256)), g.setting(np.array(limits(x.dtype)[0], x.dtype))
    output = _grid(g, x.dtype, 1 / 128, optional=False) if g.chance(0.3) else usual
    g.emit(x, *_grid(g, x.dtype), *output, axis=g.maybe(g.axis(x.rank)), opset=g.choice((13, 11, 21)))


@generator("com.microsoft::QLinearAdd", "com.microsoft::QLinearMul")
def binary(g: Builder) -> None:
    x = _input(g)
    a, b = g.permutation([x, _other(g, x, g.broadcastable(x.shape))])
    typical = 0.1 if g.op.endswith("Add") else 0.3
    g.emit(a, *_grid(g, x.dtype), b, *_grid(g, x.dtype), *_grid(g, x.dtype, typical))


@generator("com.microsoft::QLinearWhere")
def where(g: Builder) -> None:
    x = _input(g)
    a, b = g.permutation([x, _other(g, x, g.broadcastable(x.shape))])
    first, second, third = _grids(g, x.dtype, 3)
    g.emit(g.tensor(BOOL, g.stretchable(x.shape)), a, *first, b, *second, *third)


def _grids(g: Builder, dtype: DType, count: int) -> list[tuple[Ref, Ref | None]]:
    """Some are the same, which lets a kernel copy the codes."""
    shared = _grid(g, dtype, optional=False)
    return [shared if g.chance(0.4) else _grid(g, dtype, optional=False) for _ in range(count)]


@generator("com.microsoft::QLinearConcat")
def concat(g: Builder) -> None:
    x = _input(g, 1, "T8")
    axis = g.axis(x.rank)
    shapes = [np.where(np.arange(x.rank) == axis % x.rank, g.dim(), x.shape) for _ in range(g.choice((1, 1, 0, 2)))]
    parts = g.permutation([x, *(_other(g, x, shape.tolist()) for shape in shapes)])
    output, *grids = _grids(g, x.dtype, len(parts) + 1)
    g.emit(*output, *(each for part, grid in zip(parts, grids) for each in (part, *grid)), axis=axis)


def _image(g: Builder, emit: Callable[[Ref, Ref, int | None], object]) -> None:
    """`emit` gets the operand, a stand-in for it whose channels come first, and the flag that tells them apart."""
    is_last = g.flag() if g.has("channels_last") else 1
    if g.nodes:
        x = image(g, hollow=False)
    else:
        first = codes(g, g.dtype(), image_shape(g, hollow=False))
        x = g.given(np.ascontiguousarray(np.moveaxis(first, 1, -1)) if is_last else first)
    emit(x, Ref("", x.tensor.moved(lambda array: np.moveaxis(array, -1, 1))) if is_last else x, is_last)


@generator("com.microsoft::QLinearAveragePool", "com.microsoft::QLinearGlobalAveragePool")
def average_pool(g: Builder) -> None:
    def emit(x: Ref, first: Ref, is_last: int | None) -> None:
        is_local = g.has("kernel_shape")
        attributes: dict[str, Any] = pool_attributes(g, first) | {"count_include_pad": g.flag()} if is_local else {}
        grids = (each for _ in range(2) for each in _grid(g, x.dtype, optional=is_local))
        g.emit(x, *grids, channels_last=is_last, **attributes)

    _image(g, emit)


@generator("com.microsoft::NhwcMaxPool")
def max_pool(g: Builder) -> None:
    _image(g, lambda x, first, _: g.emit(x, **pool_attributes(g, first)))


@generator("com.microsoft::QLinearConv")
def conv(g: Builder) -> None:
    def emit(x: Ref, first: Ref, is_last: int | None) -> None:
        shape, attributes = filter_bank(g, first)
        w = g.given(codes(g, g.dtype("T2"), shape), g.choice(("input", "initializer")))
        g.emit(*qlinear_operands(g, x, w), channels_last=is_last, **attributes)

    _image(g, emit)

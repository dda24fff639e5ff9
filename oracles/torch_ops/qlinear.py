"""The com.microsoft operators on quantized tensors, in float64."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..lowering import lowering
from .convolution import qlinear_conv
from .pooling import average_pool, max_pool
from .quantization import dequantize, quantize, quantized

lowering("com.microsoft::QuantizeLinear")(quantize)
lowering("com.microsoft::DequantizeLinear")(dequantize)


def flat(parameter: Tensor | None) -> Tensor | float:
    return 0.0 if parameter is None else parameter.double().squeeze()


def real(x: Tensor, scale: Tensor, zero_point: Tensor | None = None) -> Tensor:
    return (x.double() - flat(zero_point)) * flat(scale)


def coded(y: Tensor, dtype: torch.dtype, scale: Tensor, zero_point: Tensor | None = None) -> Tensor:
    return quantized(y / flat(scale), flat(zero_point), dtype)


def _through(function: Callable[[Tensor], Tensor], *inputs: Tensor) -> Tensor:
    return coded(function(real(*inputs[:3])), inputs[0].dtype, *inputs[3:])


def _combined(function: Callable[[Tensor, Tensor], Tensor], *inputs: Tensor) -> Tensor:
    return coded(function(real(*inputs[:3]), real(*inputs[3:6])), inputs[0].dtype, *inputs[6:])


lowering("com.microsoft::QLinearSigmoid")(lambda *inputs: _through(torch.sigmoid, *inputs))
lowering("com.microsoft::QLinearLeakyRelu")(lambda *inputs, alpha: _through(lambda x: F.leaky_relu(x, alpha), *inputs))
lowering("com.microsoft::QLinearAdd")(lambda *inputs: _combined(torch.add, *inputs))
lowering("com.microsoft::QLinearMul")(lambda *inputs: _combined(torch.mul, *inputs))
lowering("com.microsoft::QLinearWhere")(lambda mask, *inputs: _combined(lambda a, b: a.where(mask, b), *inputs))


@lowering("com.microsoft::QLinearSoftmax")
def softmax(*inputs: Tensor, axis: int, opset: int) -> Tensor:
    return _through(lambda x: x.softmax(axis) if opset >= 13 else x.flatten(axis).softmax(-1).view_as(x), *inputs)


@lowering("com.microsoft::QLinearConcat")
def concat(scale: Tensor, zero_point: Tensor, *triples: Tensor, axis: int) -> Tensor:
    parts = list(map(real, triples[::3], triples[1::3], triples[2::3]))
    return coded(torch.cat(parts, axis), zero_point.dtype, scale, zero_point)


def _on_image(function: Callable[[Tensor], Tensor], is_last: int) -> Callable[[Tensor], Tensor]:
    return (lambda x: function(x.movedim(-1, 1)).movedim(1, -1)) if is_last else function


@lowering("com.microsoft::QLinearAveragePool")
def local_average(*inputs: Tensor, **attributes: Any) -> Tensor:
    return _through(_on_image(lambda x: average_pool(x, **attributes), attributes["channels_last"]), *inputs)


@lowering("com.microsoft::QLinearGlobalAveragePool")
def global_average(*inputs: Tensor, channels_last: int) -> Tensor:
    return _through(_on_image(lambda x: x.mean(tuple(range(2, x.dim())), keepdim=True), channels_last), *inputs)


@lowering("com.microsoft::NhwcMaxPool")
def nhwc_max_pool(x: Tensor, **attributes: Any) -> Tensor:
    return _on_image(lambda image: max_pool(image, storage_order=0, **attributes)[0], True)(x)


@lowering("com.microsoft::QLinearConv")
def nhwc_conv(x: Tensor, *rest: Tensor, **attributes: Any) -> Tensor:
    return _on_image(lambda image: qlinear_conv(image, *rest, **attributes), attributes["channels_last"])(x)

"""The com.microsoft operators on quantized tensors. Each means: dequantize, apply the standard operator, quantize."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import broadcast, check_flags, check_shape, normal_axis
from ..ir.dims import Shape
from ..ir.dtypes import BY_NAME, FLOAT16, FLOAT32, INT8, INT32, UINT8, DType, precision
from ..ir.graph import TensorType
from ..ir.signatures import declare, required
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor, concatenate
from ..registry import operator
from .activations import leaky_relu
from .convolution import qlinear_conv, qlinear_conv_shape
from .fused import CONVOLUTION, WINDOW
from .layout import concat_shape
from .logic import choose
from .pooling import average_pool, global_average_pool, global_pool_shape, max_pool, pool_shape
from .quantization import dequantize, dequantize_shape, quantize, quantize_shape, quantized
from .softmax import softmax

BYTES = (UINT8, INT8)
_CODES = (*BYTES, *(BY_NAME[name] for name in ("uint16", "int16", "uint4", "int4")))
_UNARY = "X:T X_scale:float32 X_zero_point:T? Y_scale:float32 Y_zero_point:T?"
_ZEROED = _UNARY.replace("?", "")

_TYPES = {"T1": (FLOAT32, FLOAT16), "T2": _CODES}
declare("com.microsoft::QuantizeLinear", "x:T1 y_scale:T1 y_zero_point:T2?", "y:T2", _TYPES, {"axis": int})
operator("com.microsoft::QuantizeLinear", quantize_shape)(quantize)
_TYPES = {"T1": (*_CODES, INT32), "T2": (FLOAT32, FLOAT16)}
declare("com.microsoft::DequantizeLinear", "x:T1 x_scale:T2 x_zero_point:T1?", "y:T2", _TYPES, {"axis": int})
operator("com.microsoft::DequantizeLinear", dequantize_shape)(dequantize)


def real(x: Tensor, scale: Tensor, zero_point: Tensor | None = None) -> Tensor:
    if not np.all((scale.value > scale.radii) & np.isfinite(scale.value)):
        raise Undefined("a scale is not a positive number")
    return dequantize(x, scale, zero_point, axis=None if scale.size == 1 else -1)


def _coded(
    y: Tensor, dtype: DType, scales: Sequence[Tensor], scale: Tensor, zero_point: Tensor | None = None
) -> Tensor:
    """`scales` are the operands'. Kernels fold the zero points into one constant, at a few ULP of 255 steps."""
    steps = bounds.div(y, real(Tensor(1, UINT8), scale))
    slack = 1024 * precision(FLOAT32).eps * (1 + sum(each.value.item() for each in scales) / scale.value.item())
    offset = Tensor(0, dtype) if zero_point is None else zero_point.reshape()
    return quantized(Tensor(steps.value, FLOAT32, steps.radii + slack), offset)


def _check_parameters(*parameters: TensorType | None) -> None:
    for parameter in parameters:
        check_shape(parameter, (), "a scale or a zero point")


def _through(function: Callable[[Tensor], Tensor], x: Tensor, *parameters: Tensor) -> Tensor:
    return _coded(function(real(x, *parameters[:2])), x.dtype, parameters[:1], *parameters[2:])


def unary_shape(x: TensorType, *parameters: TensorType | None) -> Shape:
    _check_parameters(*parameters)
    return x.shape


declare("com.microsoft::QLinearSigmoid", _UNARY, "Y:T", {"T": BYTES})
operator("com.microsoft::QLinearSigmoid", unary_shape)(lambda *operands: _through(bounds.sigmoid, *operands))
declare("com.microsoft::QLinearLeakyRelu", _UNARY, "Y:T", {"T": BYTES}, {"alpha": 0.01})


@operator("com.microsoft::QLinearLeakyRelu", unary_shape)
def qlinear_leaky_relu(*operands: Tensor, alpha: float) -> Tensor:
    return _through(lambda x: leaky_relu(x, alpha=alpha), *operands)


declare("com.microsoft::QLinearSoftmax", _UNARY[:-1], "Y:T", {"T": BYTES}, {"axis": -1, "opset": required(int)})


def qlinear_softmax_shape(x: TensorType, *parameters: TensorType | None, axis: int, opset: int) -> Shape:
    require(opset > 0, f"opset is {opset}")
    normal_axis(axis, x.rank)
    return unary_shape(x, *parameters)


@operator("com.microsoft::QLinearSoftmax", qlinear_softmax_shape)
def qlinear_softmax(*operands: Tensor, axis: int, opset: int) -> Tensor:
    def flattened(x: Tensor) -> Tensor:
        return softmax(x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])), 1).reshape(*x.shape)

    return _through(flattened if opset < 13 else lambda x: softmax(x, axis), *operands)


def binary_shape(*operands: TensorType | None) -> Shape:
    _check_parameters(*operands[1:3], *operands[4:])
    return broadcast(operands[0], operands[3])


def _binary(op: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    pair = " ".join(f"{name}:T {name}_scale:float32 {name}_zero_point:T?" for name in "AB")
    declare(op, f"{pair} C_scale:float32 C_zero_point:T?", "C:T", {"T": BYTES})

    @operator(op, binary_shape)
    def kernel(*operands: Tensor) -> Tensor:
        y = function(real(*operands[:3]), real(*operands[3:6]))
        return _coded(y, operands[0].dtype, operands[1:5:3] if function is bounds.add else (), *operands[6:])


_binary("com.microsoft::QLinearAdd", bounds.add)
_binary("com.microsoft::QLinearMul", bounds.mul)
declare(
    "com.microsoft::QLinearWhere",
    "condition:bool X:T x_scale:float32 x_zero_point:T Y:T y_scale:float32 y_zero_point:T"
    " z_scale:float32 z_zero_point:T",
    "Z:T",
    {"T": BYTES},
)


def qlinear_where_shape(condition: TensorType, *operands: TensorType) -> Shape:
    return broadcast(condition, TensorType(None, binary_shape(*operands)))


@operator("com.microsoft::QLinearWhere", qlinear_where_shape)
def qlinear_where(condition: Tensor, *operands: Tensor) -> Tensor:
    y = choose(condition, real(*operands[:3]), real(*operands[3:6]))
    return _coded(y, operands[0].dtype, (), *operands[6:])


declare(
    "com.microsoft::QLinearConcat",
    "Y_scale:float32 Y_zero_point:T8 inputs:TV*",
    "Y:T8",
    {"T8": BYTES, "TV": (*BYTES, FLOAT32)},
    {"axis": required(int)},
)


def qlinear_concat_shape(scale: TensorType, zero_point: TensorType, *triples: TensorType, axis: int) -> Shape:
    require(triples and len(triples) % 3 == 0, "each part needs a tensor, a scale and a zero point")
    wanted = (zero_point.dtype, FLOAT32, zero_point.dtype)
    fits = (None in (each.dtype, wanted[at % 3]) or each.dtype == wanted[at % 3] for at, each in enumerate(triples))
    require(all(fits), "the parts and their zero points need the output's type, and their scales float32")
    _check_parameters(scale, zero_point, *triples[1::3], *triples[2::3])
    return concat_shape(*triples[::3], axis=axis)


@operator("com.microsoft::QLinearConcat", qlinear_concat_shape)
def qlinear_concat(scale: Tensor, zero_point: Tensor, *triples: Tensor, axis: int) -> Tensor:
    parts = list(map(real, triples[::3], triples[1::3], triples[2::3]))
    return _coded(concatenate(parts, axis), zero_point.dtype, (), scale, zero_point)


def _with_channels(rule: Callable[..., Any], x: TensorType, *rest: TensorType, **attributes: Any) -> Shape:
    """The shape by a rule for images whose channels come first."""
    check_flags(channels_last=attributes["channels_last"])
    require(x.rank > 2, f"the input has rank {x.rank}, but an image has rank 3 or more")
    if not attributes["channels_last"]:
        return rule(x, *rest, **attributes)
    batch, channels, *lengths = rule(
        TensorType(x.dtype, (x.shape[0], x.shape[-1], *x.shape[1:-1])), *rest, **attributes
    )
    return batch, *lengths, channels


def _on_image(kernel: Callable[..., Tensor], x: Tensor, shape: Sequence[int], is_last: int) -> Tensor:
    """`kernel` takes an image whose channels come first, and the shape of its result."""
    if not is_last:
        return kernel(x, shape)
    y = kernel(x.moved(lambda array: np.moveaxis(array, -1, 1)), (shape[0], shape[-1], *shape[1:-1]))
    return y.moved(lambda array: np.moveaxis(array, 1, -1))


def _pooled_shape(x: TensorType, *parameters: TensorType | None, **attributes: Any) -> Shape:
    _check_parameters(*parameters)
    return pool_shape(x, **attributes)[0] if "kernel_shape" in attributes else global_pool_shape(x)


def qlinear_pool_shape(*operands: TensorType, **attributes: Any) -> Shape:
    attributes.setdefault("channels_last", 1)
    return _with_channels(_pooled_shape, *operands, **attributes)


_POOL = WINDOW | {"kernel_shape": required(tuple), "ceil_mode": 0}
_AVERAGE = _POOL | {"count_include_pad": 0, "channels_last": 0}
declare("com.microsoft::QLinearAveragePool", _UNARY, "Y:T", {"T": BYTES}, _AVERAGE)
declare("com.microsoft::QLinearGlobalAveragePool", _ZEROED, "Y:T", {"T": BYTES}, {"channels_last": 0})
declare("com.microsoft::NhwcMaxPool", "x:T", "y:T", {"T": BYTES}, _POOL | {"dilations": tuple})


@operator("com.microsoft::QLinearAveragePool", qlinear_pool_shape)
@operator("com.microsoft::QLinearGlobalAveragePool", qlinear_pool_shape)
def qlinear_pool(*operands: Tensor, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    def pool(x: Tensor, shape: tuple[int, ...]) -> Tensor:
        if "kernel_shape" in attributes:
            return average_pool(x, version=11, output_shape=shape, **attributes)
        return global_average_pool(x, output_shape=shape)

    return _through(lambda x: _on_image(pool, x, output_shape, attributes["channels_last"]), *operands)


@operator("com.microsoft::NhwcMaxPool", qlinear_pool_shape)
def nhwc_max_pool(x: Tensor, *, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    def pool(image: Tensor, shape: tuple[int, ...]) -> Tensor:
        return max_pool(image, version=12, output_count=1, output_shape=shape, **attributes)[0]

    return _on_image(pool, x, output_shape, True)


declare(
    "com.microsoft::QLinearConv",
    "x:T1 x_scale:float32 x_zero_point:T1 w:T2 w_scale:float32 w_zero_point:T2"
    " y_scale:float32 y_zero_point:T3 B:int32?",
    "y:T3",
    {"T1": BYTES, "T2": BYTES, "T3": BYTES},
    CONVOLUTION | {"channels_last": 0},
)


def nhwc_conv_shape(*operands: TensorType, **attributes: Any) -> Shape:
    return _with_channels(qlinear_conv_shape, *operands, **attributes)


@operator("com.microsoft::QLinearConv", nhwc_conv_shape)
def nhwc_conv(x: Tensor, *rest: Tensor, output_shape: tuple[int, ...], **attributes: Any) -> Tensor:
    is_last = attributes["channels_last"]
    return _on_image(lambda image, _: qlinear_conv(image, *rest, **attributes), x, output_shape, is_last)


note("com.microsoft::QLinearAdd com.microsoft::QLinearMul", kin="quantized arithmetic")
note("com.microsoft::QLinearWhere com.microsoft::QLinearConcat", data_input=1)
note("com.microsoft::QLinearConv", hazard=hazards.wide_pairs((0, 2), (3, 5)))

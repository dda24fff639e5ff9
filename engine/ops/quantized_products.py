"""The com.microsoft matrix products of 8-bit factors that onnxruntime's quantizer and optimizer write."""

from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import check_broadcasts_to, check_flags, check_rank, check_shape, check_single
from ..ir.dims import Shape
from ..ir.dtypes import FLOAT16, FLOAT32, INT32
from ..ir.graph import TensorType
from ..ir.signatures import declare, required
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import operator
from .attention_core import padded
from .casts import converted
from .multi_head import projected, projected_shape
from .products import gemm_shape, product_shape
from .qlinear import BYTES, real
from .quantization import centred, check_pair, dynamic_quantize, is_single, requantized


def _check_per_column(b: TensorType, scale: TensorType, zero_point: TensorType | None) -> None:
    require(b.rank > 1, f"B has rank {b.rank}, but must hold matrices")
    check_pair(scale, zero_point)
    if scale.dims is not None and not is_single(scale):
        check_shape(scale, b.shape[-1:], "B's scale")


def _flat(parameter: Tensor) -> Tensor:
    return parameter.reshape() if is_single(parameter) else parameter


def _sums(a: Tensor, a_zero: Tensor | None, b: Tensor, b_zero: Tensor | None) -> Tensor:
    return bounds.matmul(centred(a, a_zero and _flat(a_zero), INT32), centred(b, b_zero and _flat(b_zero), INT32))


def _scaled(sums: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
    factor = bounds.mul(_flat(a_scale), _flat(b_scale))
    return converted(bounds.mul(converted(sums, FLOAT32), converted(factor, FLOAT32)), a_scale.dtype)


declare(
    "com.microsoft::MatMulIntegerToFloat",
    "A:T1 B:T2 a_scale:T3 b_scale:T3 a_zero_point:T1? b_zero_point:T2? bias:T3?",
    "Y:T3",
    {"T1": BYTES, "T2": BYTES, "T3": (FLOAT32, FLOAT16)},
)
declare(
    "com.microsoft::DynamicQuantizeMatMul",
    "A:float32 B:T2 b_scale:float32 b_zero_point:T2? bias:float32?",
    "Y:float32",
    {"T2": BYTES},
)


def dynamic_shape(
    a: TensorType, b: TensorType, scale: TensorType, zero: TensorType | None = None, bias: TensorType | None = None
) -> Shape:
    _check_per_column(b, scale, zero)
    check_shape(bias, b.shape[-1:], "the bias")
    return product_shape(a.shape, b.shape)


def to_float_shape(*operands: TensorType) -> Shape:
    a, b, a_scale, b_scale, *rest = operands
    if any(each and each.dims is not None and not is_single(each) for each in (a_scale, *rest[:1])):
        raise Undefined("the description and the kernel disagree on what several scales of A mean")
    return dynamic_shape(a, b, b_scale, *rest[1:])


@operator("com.microsoft::MatMulIntegerToFloat", to_float_shape)
def matmul_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    y = _scaled(_sums(a, a_zero, b, b_zero), a_scale, b_scale)
    return y if bias is None else bounds.add(y, bias)


@operator("com.microsoft::DynamicQuantizeMatMul", dynamic_shape)
def dynamic_matmul(a: Tensor, b: Tensor, b_scale: Tensor, *rest: Tensor | None) -> Tensor:
    codes, scale, zero_point = dynamic_quantize(a)
    return matmul_to_float(codes, b, scale, b_scale, zero_point, *rest)


declare(
    "com.microsoft::QGemm",
    "A:TA a_scale:float32 a_zero_point:TA B:TB b_scale:float32 b_zero_point:TB C:int32? y_scale:float32?"
    " y_zero_point:TYZ?",
    "Y:TY",
    {"TA": BYTES, "TB": BYTES, "TYZ": BYTES, "TY": (FLOAT32, *BYTES)},
    {"alpha": 1.0, "transA": 0, "transB": 0},
)


def qgemm_type(*operands: Any, transA: int, transB: int) -> TensorType:
    a, a_scale, a_zero, b, b_scale, b_zero, c, y_scale, y_zero = padded(operands, 9)
    check_flags(transA=transA, transB=transB)
    shape = gemm_shape(a, b, transA=transA, transB=transB, version=1)
    for parameter in (a_scale, a_zero, y_scale, y_zero):
        check_single(parameter, "a scale or a zero point of A or Y")
    _check_per_column(TensorType(b.dtype, b.shape[::-1]) if transB else b, b_scale, b_zero)
    require((y_scale is None) == (y_zero is None), "y_scale and y_zero_point go together")
    if c is not None:
        check_broadcasts_to(c.shape, shape, "C")
    return TensorType(FLOAT32 if y_zero is None else y_zero.dtype, shape)


@operator("com.microsoft::QGemm", qgemm_type)
def qgemm(*operands: Any, alpha: float, transA: int, transB: int) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, c, y_scale, y_zero = padded(operands, 9)
    sums = _sums(a.moved(np.transpose) if transA else a, a_zero, b.moved(np.transpose) if transB else b, b_zero)
    sums, a_scale = sums if c is None else bounds.add(sums, c), bounds.mul(_flat(a_scale), alpha)
    if y_scale is None:
        return _scaled(sums, a_scale, b_scale)
    return requantized(sums, a_scale, _flat(b_scale), _flat(y_scale), _flat(y_zero))


declare(
    "com.microsoft::QAttention",
    "input:T1 weight:T2 bias:T3 input_scale:T3 weight_scale:T3 mask_index:int32? input_zero_point:T1?"
    " weight_zero_point:T2? past:T3?",
    "output:T3 present:T3?",
    {"T1": BYTES, "T2": BYTES, "T3": (FLOAT32, FLOAT16)},
    {"num_heads": required(int), "unidirectional": 0, "scale": 0.0, "mask_filter_value": -10000.0}
    | {"do_rotary": 0, "past_present_share_buffer": 0},
)
_NOT_QUANTIZED: dict[str, Any] = {"qkv_hidden_sizes": None, "rotary_embedding_dim": 0}


def attention_shapes(*operands: Any, output_names: tuple[str, ...], **attributes: Any) -> list[Shape]:
    x, weights, bias, x_scale, scale, mask, x_zero, zero, past = padded(operands, 9)
    check_rank(weights, [2], "the weight")
    check_single(x_scale, "input_scale")
    check_single(x_zero, "input_zero_point")
    _check_per_column(weights, scale, zero)
    return projected_shape(x, weights, bias, mask, past, output_names=output_names, **attributes, **_NOT_QUANTIZED)


@operator("com.microsoft::QAttention", attention_shapes)
def attention(*operands: Any, output_names: tuple[str, ...], **attributes: Any) -> list[Tensor]:
    x, weights, bias, x_scale, scale, mask, x_zero, zero, past = padded(operands, 9)
    x, weights = real(x, x_scale, x_zero), real(weights, scale, zero)
    return projected(x, weights, bias, mask, past, output_names=output_names, **attributes, **_NOT_QUANTIZED)


note("com.microsoft::MatMulIntegerToFloat", hazard=hazards.wide_pairs((0, 4), (1, 5)))
note("com.microsoft::DynamicQuantizeMatMul", hazard=hazards.wide_pairs(None, (1, 3)))
note("com.microsoft::QGemm", hazard=hazards.wide_pairs((0, 2), (3, 5)))
note("com.microsoft::QAttention", hazard=hazards.wide_pairs((0, 6), (1, 7)))

"""Subtle faults, each planted in one operator of an otherwise right runtime. `planted.py` hunts them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opdiff.engine.ir.dtypes import FLOAT16, FLOAT32, Array
from opdiff.engine.ir.graph import Node

Right = Callable[[Node, list[Any]], list[Any]]
"""Computes a node as the specification has it."""
Wrong = Callable[[Node, list[Any], Right], list[Any]]
MS = "com.microsoft::"


@dataclass(frozen=True)
class Fault:
    kind: str
    op: str
    detail: str
    compute: Wrong

    def __str__(self) -> str:
        return f"{self.op}: {self.kind} {self.detail}".strip()


def ignored(op: str, name: str) -> Fault:
    def compute(node: Node, inputs: list[Any], right: Right) -> list[Any]:
        return right(replace(node, attributes={k: v for k, v in node.attributes.items() if k != name}), inputs)

    return Fault("ignored attribute", op, name, compute)


def default(op: str, name: str, value: Any) -> Fault:
    def compute(node: Node, inputs: list[Any], right: Right) -> list[Any]:
        return right(replace(node, attributes={name: value, **node.attributes}), inputs)

    return Fault("wrong default", op, f"{name}={value}", compute)


def dropped(op: str, position: str) -> Fault:
    def compute(node: Node, inputs: list[Any], right: Right) -> list[Any]:
        names = tuple("" if at == int(position) else name for at, name in enumerate(node.inputs))
        return right(replace(node, inputs=names), inputs)

    return Fault("ignored input", op, position, compute)


def result(kind: str, op: str, detail: str, change: Callable[..., Any]) -> Fault:
    """`change(y, *inputs)` gives the first output in place of the right one."""

    def compute(node: Node, inputs: list[Any], right: Right) -> list[Any]:
        y, *others = right(node, inputs)
        return [np.asarray(change(y, *inputs)).astype(y.dtype), *others]

    return Fault(kind, op, detail, compute)


def operands(kind: str, op: str, detail: str, change: Callable[..., list[Any]]) -> Fault:
    return Fault(kind, op, detail, lambda node, inputs, right: right(node, change(*inputs)))


def inexact(op: str) -> Fault:
    return result("relative error", op, "of 1e-4 in float32", lambda y, *_: y * 1.0001 if y.dtype == FLOAT32 else y)


def _stale_tail(y: Array, *_: Any) -> Array:
    if y.ndim and y.shape[-1] > 8 and y.shape[-1] % 8 == 1:
        return np.concatenate([y[..., :-1], y[..., -2:-1]], -1)
    return y


def tail(op: str) -> Fault:
    return result("off by one", op, "in the element after the last whole vector of 8", _stale_tail)


def _half_sum(terms: Array, axis: int) -> Array:
    """Rounds to float16 after every addition."""
    total = np.zeros(np.delete(terms.shape, axis), FLOAT16)
    for term in np.moveaxis(terms, axis, 0):
        total = (total + term).astype(FLOAT16)
    return total


def _half_matmul(y: Array, a: Array, b: Array) -> Array:
    if y.dtype != FLOAT16 or min(a.ndim, b.ndim) < 2:
        return y
    return _half_sum(a[..., :, :, None].astype(FLOAT32) * b[..., None, :, :], -2)


def _half_total(divide: bool) -> Callable[..., Array]:
    def change(y: Array, x: Array, *_: Any) -> Array:
        if y.dtype != FLOAT16 or y.size != 1 or not x.size:
            return y
        return (_half_sum(x.ravel(), 0) / (x.size if divide else 1)).reshape(y.shape)

    return change


def _truncated_half(y: Array, x: Array) -> Array:
    if (y.dtype, x.dtype) != (FLOAT16, FLOAT32):
        return y
    return np.where(np.abs(y.astype(FLOAT32)) > np.abs(x), np.nextafter(y, FLOAT16.type(0)), y)


def _through(dtype: Any, wide: Any) -> Callable[..., Array]:
    return lambda y, *_: y.astype(dtype) if y.dtype == wide else y


def _each(make: Callable[..., Fault], text: str) -> list[Fault]:
    return [make(*word.replace("ms.", MS).split(",")) for word in text.split()]


FAULTS = [
    *_each(
        ignored,
        """Gemm,alpha Gemm,beta Gemm,transA Softmax,axis ArgMax,select_last_index ReduceSum,noop_with_empty_axes
        CumSum,exclusive CumSum,reverse LayerNormalization,epsilon BatchNormalization,momentum LRN,bias
        Conv,dilations ConvTranspose,output_padding AveragePool,count_include_pad MaxPool,storage_order LpPool,p
        Resize,nearest_mode Resize,exclude_outside Resize,cubic_coeff_a Resize,antialias GridSample,align_corners
        RoiAlign,sampling_ratio DepthToSpace,mode Trilu,upper TopK,largest ScatterND,reduction Reshape,allowzero
        Mod,fmod Gelu,approximate Selu,gamma IsInf,detect_negative Cast,saturate RotaryEmbedding,interleaved
        Attention,softcap Attention,scale ms.GroupQueryAttention,local_window_size
        ms.GroupQueryAttention,rotary_interleaved ms.FusedMatMul,transBatchA LSTM,clip GRU,linear_before_reset
        NegativeLogLikelihoodLoss,ignore_index Unique,sorted DFT,inverse HannWindow,periodic""",
    ),
    default("LeakyRelu", "alpha", 0.02),
    default("HardSigmoid", "alpha", 1 / 6),
    default("Elu", "alpha", 1.01),
    default("LayerNormalization", "epsilon", 1e-6),
    default("InstanceNormalization", "epsilon", 1e-3),
    default(f"{MS}SkipLayerNormalization", "epsilon", 1e-5),
    default("LRN", "beta", 0.5),
    default("LogSoftmax", "axis", 1),
    default("ArgMin", "axis", -1),
    default("Resize", "coordinate_transformation_mode", "asymmetric"),
    default("GridSample", "padding_mode", "border"),
    default("ReduceMax", "keepdims", 0),
    *_each(
        dropped,
        """Conv,2 Pad,2 Clip,2 LSTM,7 DequantizeLinear,2 ms.MatMulNBits,3 ms.MultiHeadAttention,5
        ms.GroupQueryAttention,11 SoftmaxCrossEntropyLoss,2""",
    ),
    *_each(
        inexact,
        """Add Div Exp Log Erf Tanh Sigmoid Pow Softplus Gelu Sin MatMul Gemm Einsum ReduceMean ReduceL2
        ReduceLogSumExp Softmax LogSoftmax LayerNormalization RMSNormalization BatchNormalization Conv AveragePool
        Resize GridSample RotaryEmbedding Attention ms.GroupQueryAttention ms.MatMulNBits LSTM DFT Det""",
    ),
    *_each(tail, "Relu Mul Cast Where Transpose MatMul Softmax LayerNormalization QuantizeLinear Conv"),
    operands("off by one", "Gather", "for index -1", lambda x, at: [x, np.where(at == -1, 0, at).astype(at.dtype)]),
    operands("off by one", "Trilu", "for a negative k", lambda x, k=None: [x, k if k is None else k + (k < 0)]),
    result("off by one", "Range", "at the end", lambda y, a, b, step: np.append(y, b) if a + y.size * step == b else y),
    result("off by one", "GreaterOrEqual", "at equality", lambda y, a, b: y & (a != b)),
    result("off by one", "ThresholdedRelu", "at the threshold", lambda y, x: np.where(x == 1, x, y)),
    result("float16 accumulator", "MatMul", "", _half_matmul),
    result("float16 accumulator", "ReduceSum", "", _half_total(divide=False)),
    result("float16 accumulator", "ReduceMean", "", _half_total(divide=True)),
    result("wrong rounding", "Round", "of halves", lambda y, x: np.where(x % 1 == 0.5, x + np.sign(x) / 2, y)),
    result("wrong rounding", "Div", "toward minus infinity", lambda y, a, b: a // b if y.dtype.kind == "i" else y),
    result("wrong rounding", "Cast", "to float16", _truncated_half),
    result(
        "wrong rounding",
        "Cast",
        "to integers",
        lambda y, x: np.rint(x) if (x.dtype, y.dtype) == (FLOAT32, np.int32) else y,
    ),
    operands(
        "wrong rounding",
        "QuantizeLinear",
        "of halves",
        lambda x, *rest: [x * np.float32(1 + 2e-5) if x.dtype == FLOAT32 else x, *rest],
    ),
    result("wrong rounding", "Sub", "of int64, through float64", _through(np.float64, np.int64)),
    result("wrong rounding", "Max", "of int32, through float32", _through(np.float32, np.int32)),
    result("wrong rounding", "Sqrt", "of float64, through float32", _through(np.float32, np.float64)),
    result("wrong shape", "MatMul", "for two vectors", lambda y, *_: y if y.ndim else y[None]),
    result("wrong shape", "Gather", "for a scalar index", lambda y, x, at: y if at.ndim else y[None]),
    result(
        "wrong shape", "Expand", "for a shorter shape", lambda y, x, to: y[0] if len(to) < x.ndim and len(y) == 1 else y
    ),
    result("wrong shape", "Concat", "for an empty result", lambda y, *_: y if y.size else y.ravel()),
    result("wrong shape", "NonZero", "for a scalar", lambda y, x: y if x.ndim else np.zeros((1, y.shape[1]))),
    replace(ignored("MaxPool", "ceil_mode"), kind="wrong shape"),
    replace(ignored("Shape", "end"), kind="wrong shape"),
]

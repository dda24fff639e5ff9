"""The com.microsoft operators into which onnxruntime's optimizer fuses a GELU, or a convolution with what follows."""

from typing import Any

import numpy as np

from ..errors import UnsupportedModel, require
from ..facts import note
from ..inference.rules import check_shape, same_shape
from ..ir.dims import Shape
from ..ir.graph import Node, TensorType
from ..ir.signatures import declare
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import call, lookup, operator
from .activations import gelu, swish
from .convolution import conv, conv_shape
from .products import FLOAT_TYPES, biased

WINDOW = {"auto_pad": "NOTSET", "kernel_shape": tuple, "pads": tuple, "strides": tuple}
CONVOLUTION = WINDOW | {"dilations": tuple, "group": 1}
CONV_ACTIVATIONS = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "LeakyRelu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "Clip": ("min", "max"),
}
_OPSET_WITH_ATTRIBUTES = 10
_SIX_PLACES = 5e-7

declare("com.microsoft::Gelu", "X:T", "Y:T", {"T": FLOAT_TYPES})
declare("com.microsoft::BiasGelu", "A:T B:T", "C:T", {"T": FLOAT_TYPES})
declare("com.microsoft::FastGelu", "X:T bias:T?", "Y:T", {"T": FLOAT_TYPES})
declare("com.microsoft::QuickGelu", "X:T", "Y:T", {"T": FLOAT_TYPES}, {"alpha": 1.702})
operator("com.microsoft::Gelu", same_shape)(lambda x: gelu(x, approximate="none"))
operator("com.microsoft::QuickGelu", same_shape)(swish)


def biased_shape(x: TensorType, bias: TensorType | None = None) -> Shape:
    require(x.rank, "the input is a scalar")
    check_shape(bias, x.shape[-1:], "the bias")
    return x.shape


@operator("com.microsoft::BiasGelu", biased_shape)
def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return gelu(bounds.add(x, bias), approximate="none")


@operator("com.microsoft::FastGelu", biased_shape)
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    x = x if bias is None else bounds.add(x, bias)
    y, size = gelu(x, approximate="tanh"), np.fmin(np.abs(x.value), 10.0)
    # The description gives the two coefficients to six places only.
    drift = _SIX_PLACES * (size + size**3) * size / 2 / np.cosh(0.79 * size) ** 2
    result = Tensor(y.value, y.dtype, y.radii + drift)
    result.answers, result.final_radius = y.answers, None if y.final_radius is None else y.final_radius + drift
    return result


declare(
    "com.microsoft::FusedConv",
    "X:T W:T B:T? Z:T?",
    "Y:T",
    {"T": FLOAT_TYPES[:3]},
    CONVOLUTION | {"activation": str, "activation_params": list},
)


def _activation(attributes: dict[str, Any]) -> Node:
    name, numbers = attributes["activation"] or "Identity", attributes["activation_params"] or ()
    if attributes["activation"] and name not in CONV_ACTIVATIONS:
        raise UnsupportedModel(f"the engine lacks the fused activation {name}")
    wanted = CONV_ACTIVATIONS.get(name, ())
    require(len(numbers) == len(wanted), f"the activation {name} takes {len(wanted)} parameters")
    require(name != "Clip" or list(numbers) == sorted(numbers), "the bounds of Clip are in the wrong order")
    return Node(name, ("x",), ("y",), dict(zip(wanted, numbers)))


def fused_conv_shape(
    x: TensorType, w: TensorType, bias: TensorType | None = None, addend: TensorType | None = None, **attributes: Any
) -> Shape:
    _activation(attributes)
    check_shape(addend, shape := conv_shape(x, w, bias, **attributes), "Z")
    return shape


@operator("com.microsoft::FusedConv", fused_conv_shape)
def fused_conv(
    x: Tensor, w: Tensor, bias: Tensor | None = None, addend: Tensor | None = None, **attributes: Any
) -> Tensor:
    node = _activation(attributes)
    activation, declared = lookup(node.op, _OPSET_WITH_ATTRIBUTES)
    linear = biased(conv(x, w, bias, **attributes), addend, w.size // max(w.shape[0], 1))
    return call(activation.kernel, node, declared, [linear])


note("com.microsoft::Gelu com.microsoft::BiasGelu com.microsoft::FastGelu", kin="fused GELU", contains="Gelu")
note("com.microsoft::FusedMatMul", contains="MatMul")
note("com.microsoft::FusedGemm", contains="Gemm")
note("com.microsoft::FusedConv", contains="Conv")
note("com.microsoft::NhwcMaxPool", contains="MaxPool")
note("com.microsoft::SkipLayerNormalization", contains="LayerNormalization")
note("com.microsoft::SkipSimplifiedLayerNormalization", contains="SimplifiedLayerNormalization")

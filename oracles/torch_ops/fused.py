"""onnxruntime's fused GELUs and convolution."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ..lowering import lowering
from .activations import swish
from .convolution import conv

lowering("com.microsoft::Gelu")(lambda x: F.gelu(x))
lowering("com.microsoft::BiasGelu")(lambda x, bias: F.gelu(x + bias))
lowering("com.microsoft::FastGelu")(lambda x, bias=None: F.gelu(x if bias is None else x + bias, approximate="tanh"))
lowering("com.microsoft::QuickGelu")(swish)


@lowering("com.microsoft::FusedConv")
def fused_conv(
    x: Tensor, w: Tensor, bias: Tensor | None = None, addend: Tensor | None = None, **attributes: Any
) -> Tensor:
    y, numbers = conv(x, w, bias, **attributes), attributes["activation_params"]
    y = y if addend is None else y + addend
    match attributes["activation"]:
        case None:
            return y
        case "Relu" | "Tanh" | "Sigmoid" as name:
            return getattr(y, name.lower())()
        case "LeakyRelu":
            return F.leaky_relu(y, numbers[0])
        case "HardSigmoid":
            return (numbers[0] * y + numbers[1]).clamp(0, 1)
        case "Clip":
            return y.clamp(*numbers)
    raise NotImplementedError(f"no fused activation {attributes['activation']}")

"""onnxruntime's fused GELUs and convolution."""

from ...engine.ops.fused import CONV_ACTIVATIONS
from ..nodes import Builder, generator
from ..sliding import image
from .activations import with_alpha
from .arithmetic import unary
from .convolution import drawn_bias, drawn_weight, filter_bank, output_lengths

generator("com.microsoft::Gelu")(unary)
generator("com.microsoft::QuickGelu")(with_alpha)


@generator("com.microsoft::BiasGelu", "com.microsoft::FastGelu")
def biased_gelu(g: Builder) -> None:
    x = g.operand(1)
    has_bias = not g.signature.inputs[1].optional or g.chance()
    g.emit(x, g.tensor(x.dtype, x.shape[-1:], g.choice(("moderate", "any"))) if has_bias else None)


@generator("com.microsoft::FusedConv")
def fused_conv(g: Builder) -> None:
    x = image(g)
    shape, attributes = filter_bank(g, x)
    activation = g.maybe(*CONV_ACTIVATIONS)
    numbers = [g.choice(each) for each in ((0.2, 0.0, -1.5, 0.5), (0.5, 6.0, 1.0))]
    result = (x.shape[0], shape[0], *output_lengths(x, list(shape[2:]), attributes))
    g.emit(
        x,
        drawn_weight(g, x.dtype, shape),
        drawn_bias(g, x.dtype, shape[0]),
        g.tensor(x.dtype, result, "finite") if g.chance(0.4) else None,
        activation=activation,
        activation_params=numbers[: len(CONV_ACTIVATIONS.get(activation or "", ()))] or None,
        **attributes,
    )

"""Operators that scale a tensor by its own statistics."""

from collections.abc import Sequence

import numpy as np

from ...engine.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType
from ...engine.graph import domain_of
from ..builder import Ref
from ..contents import Need, contents
from ..nodes import Builder, generator


def _need(g: Builder) -> Need:
    """One extreme value leaves a whole row open."""
    return g.choice(("finite", "finite", "any"))


def _epsilon(g: Builder) -> float | None:
    return g.maybe(0.5, 1e-2, 1e-5, 1e-12)


def _parameter(g: Builder, dtype: DType, shape: Sequence[int]) -> Ref:
    return g.tensor(dtype, shape, "moderate")


def _dtype_beside(g: Builder, x: Ref, position: int) -> DType:
    """The dtype of another input: that of x, or now and then any that its own type parameter allows."""
    parameter = g.signature.inputs[position].type
    return g.dtype(parameter, None if g.chance(0.2) else g.allowed(parameter, [x.dtype]) or None)


def _stash_type(g: Builder, *others: DType) -> DType | None:
    return g.choice(others) if others and g.chance(0.1) else g.maybe(FLOAT32)


def _wanted_outputs(g: Builder) -> list[bool]:
    return [True, *(g.chance(0.4) for _ in g.signature.outputs[1:])]


@generator("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
@generator("com.microsoft::LayerNormalization", "com.microsoft::SimplifiedLayerNormalization")
def layer_norm(g: Builder) -> None:
    standard = g.op in ("LayerNormalization", "RMSNormalization")

    def input_shape() -> tuple[int, ...]:
        if g.chance(0.3) or (g.empty and not standard):
            return *g.shape(int(g.empty), 3), g.width(zero=standard, most=33)
        return g.shape(1, 4)

    x = g.operand(1, 4, _need(g), shape=input_shape, fits=lambda dims: standard or dims[-1] > 0)
    axes = [axis for axis in range(x.rank) if standard or all(x.shape[axis:])]
    axis = g.spelled(g.choice(axes), x.rank) if g.chance(0.6) else None
    normalized = x.shape[-1 if axis is None else axis :]

    def shape() -> tuple[int, ...]:
        stretched = not domain_of(g.op) and g.chance(0.25)
        return g.stretchable(g.choice((normalized, x.shape))) if stretched else normalized

    scale = _parameter(g, _dtype_beside(g, x, 1), shape())
    bias = _parameter(g, x.dtype, shape()) if g.has("B") and g.chance() else None
    others = {"LayerNormalization": [BFLOAT16], "RMSNormalization": [FLOAT64, FLOAT16, BFLOAT16]}.get(g.op, [])
    stash = _stash_type(g, *others)
    g.emit(x, scale, bias, outputs=_wanted_outputs(g), axis=axis, epsilon=_epsilon(g), stash_type=stash)


@generator("com.microsoft::SkipLayerNormalization", "com.microsoft::SkipSimplifiedLayerNormalization")
def skip_norm(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        return *(g.dim() for _ in range(g.choice((1, 2, 2)))), g.width(zero=False)

    x = g.operand(2, 3, _need(g), shape=shape, fits=lambda dims: dims[-1] > 0)
    shapes = [x.shape, x.shape, x.shape[-2:], (1, *x.shape[-2:])[-x.rank :]]
    skip = g.tensor(x.dtype, g.choice(shapes), g.choice(("moderate", "finite")))
    gamma = _parameter(g, x.dtype, x.shape[-1:])
    offsets = [_parameter(g, x.dtype, x.shape[-1:]) if g.chance() else None for _ in g.signature.inputs[3:]]
    g.emit(x, skip, gamma, *offsets, outputs=_wanted_outputs(g), epsilon=_epsilon(g))


@generator("BatchNormalization")
def batch_norm(g: Builder) -> None:
    x = g.operand(1, 5, _need(g))
    channels = x.shape[1:2] or (1,)
    affine, statistics = _dtype_beside(g, x, 1), _dtype_beside(g, x, 3)
    scale, bias = _parameter(g, affine, channels), _parameter(g, affine, channels)
    mean = g.tensor(statistics, channels, "finite")
    var = g.given(np.abs(contents(g, statistics, channels, g.choice(("positive", "finite")))))
    mode = g.maybe(0, 1) if g.has("training_mode") else None
    outputs = 3 if mode else 5 if not g.has("training_mode") and g.chance(0.15) else 1
    momentum = g.maybe(0.5, 0.99, 0.0, 1.0)
    g.emit(x, scale, bias, mean, var, outputs=outputs, epsilon=_epsilon(g), momentum=momentum, training_mode=mode)


@generator("InstanceNormalization")
def instance_norm(g: Builder) -> None:
    x = g.operand(3, 5, _need(g))
    g.emit(x, _parameter(g, x.dtype, x.shape[1:2]), _parameter(g, x.dtype, x.shape[1:2]), epsilon=_epsilon(g))


@generator("GroupNormalization")
def group_norm(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        batch, members, *rest = g.shape(2, 4)
        return batch, members * g.integer(1, 3), *rest

    x = g.operand(2, 5, _need(g), shape=shape)
    channels = x.shape[1]
    groups = g.choice([count for count in range(1, max(channels, 2) + 1) if channels % count == 0])
    scale, bias = _parameter(g, x.dtype, [channels]), _parameter(g, x.dtype, [channels])
    stash = _stash_type(g, FLOAT64, FLOAT16, BFLOAT16)
    g.emit(x, scale, bias, num_groups=groups, epsilon=_epsilon(g), stash_type=stash)


@generator("MeanVarianceNormalization")
def mean_variance_norm(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        first, *rest = g.shape(1)
        return 2 if first == 1 else first, *rest

    # Before opset 29 the definition holds float32 constants, so onnx's checker refuses every other type.
    x = g.operand(1, 5, g.choice(("moderate", "any")), among=None if g.version >= 29 else [FLOAT32], shape=shape)
    axes = None
    if x.rank < 4 or g.chance(0.6):
        axes = [] if g.version >= 29 and g.chance(0.1) else g.axes(x.rank, negative=g.version >= 13)
        # One element has no variance to divide by.
        if axes and all(x.shape[axis] == 1 for axis in axes) and x.shape[0] != 1:
            axes.append(0)
    g.emit(x, axes=axes, epsilon=_epsilon(g) if g.has("epsilon") else None)


@generator("LpNormalization")
def lp_norm(g: Builder) -> None:
    x = g.operand(1, 5, _need(g))
    g.emit(x, axis=g.axis(x.rank) if g.chance(0.7) else None, p=g.maybe(1, 1, 2))


@generator("LRN")
def local_response_norm(g: Builder) -> None:
    # Many runtimes take images only.
    x = g.operand(*g.choice(((4, 4), (4, 4), (3, 5))), _need(g))
    size = g.choice((1, 3, 3, 3, 5, 5, 2, 4, 7))
    g.emit(x, size=size, alpha=g.maybe(1.0, 0.5, 0.01), beta=g.maybe(1.0, 0.5, 0.75, 1.3), bias=g.maybe(2.0, 0.5, 1.0))

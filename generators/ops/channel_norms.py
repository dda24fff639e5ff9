"""Norms over channels or chosen axes: batch, instance, group, mean-variance, Lp and local response."""

import numpy as np

from ...engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from ..contents import contents
from ..nodes import Builder, generator
from .normalization import dtype_beside, epsilon, parameter, row_need, stash_type


@generator("BatchNormalization")
def batch_norm(g: Builder) -> None:
    x = g.operand(1, 5, row_need(g))
    channels = x.shape[1:2] or (1,)
    affine, statistics = dtype_beside(g, x, 1), dtype_beside(g, x, 3)
    scale, bias = parameter(g, affine, channels), parameter(g, affine, channels)
    mean = g.tensor(statistics, channels, "finite")
    var = g.given(np.abs(contents(g, statistics, channels, g.choice(("positive", "finite")))))
    mode = g.maybe(0, 1) if g.has("training_mode") else None
    count = 3 if mode else 5 if not g.has("training_mode") and g.chance(0.15) else 1
    # The number of outputs must fit the mode, so only those in the middle can be skipped.
    outputs = [at in (0, count - 1) or not g.chance(0.15) for at in range(count)]
    momentum = g.maybe(0.5, 0.99, 0.0, 1.0)
    g.emit(x, scale, bias, mean, var, outputs=outputs, epsilon=epsilon(g), momentum=momentum, training_mode=mode)


@generator("InstanceNormalization")
def instance_norm(g: Builder) -> None:
    x = g.operand(3, 5, row_need(g))
    g.emit(x, parameter(g, x.dtype, x.shape[1:2]), parameter(g, x.dtype, x.shape[1:2]), epsilon=epsilon(g))


@generator("GroupNormalization")
def group_norm(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        batch, members, *rest = g.shape(2, 4)
        return batch, members * g.integer(1, 3), *rest

    x = g.operand(2, 5, row_need(g), shape=shape)
    channels = x.shape[1]
    groups = g.choice([count for count in range(1, max(channels, 2) + 1) if channels % count == 0])
    scale, bias = parameter(g, x.dtype, [channels]), parameter(g, x.dtype, [channels])
    stash = stash_type(g, FLOAT64, FLOAT16, BFLOAT16)
    g.emit(x, scale, bias, num_groups=groups, epsilon=epsilon(g), stash_type=stash)


@generator("MeanVarianceNormalization")
def mean_variance_norm(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        first, *rest = g.shape(1)
        return 2 if first == 1 else first, *rest

    # Before opset 29 the definition holds float32 constants, so onnx's checker refuses every other type.
    x = g.operand(
        1, 5, g.choice(("moderate", "moderate", "any")), among=None if g.version >= 29 else [FLOAT32], shape=shape
    )
    axes = None
    if x.rank < 4 or g.chance(0.6):
        axes = [] if g.version >= 29 and g.chance(0.1) else g.axes(x.rank, negative=g.version >= 13)
        # One element has no variance to divide by.
        if axes and all(x.shape[axis] == 1 for axis in axes) and x.shape[0] != 1:
            axes.append(0)
    g.emit(x, axes=axes, epsilon=epsilon(g) if g.has("epsilon") else None)


@generator("LpNormalization")
def lp_norm(g: Builder) -> None:
    x = g.operand(1, 5, row_need(g))
    g.emit(x, axis=g.axis(x.rank) if g.chance(0.7) else None, p=g.maybe(1, 1, 2))


@generator("LRN")
def local_response_norm(g: Builder) -> None:
    # Many runtimes take images only.
    x = g.operand(*g.choice(((4, 4), (4, 4), (3, 5))), row_need(g))
    size = g.choice((1, 3, 3, 3, 5, 5, 2, 4, 7))
    g.emit(x, size=size, alpha=g.maybe(1.0, 0.5, 0.01), beta=g.maybe(1.0, 0.5, 0.75, 1.3), bias=g.maybe(2.0, 0.5, 1.0))

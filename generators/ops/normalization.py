"""Layer and RMS norms, and the draws that all norms share."""

from collections.abc import Sequence

from ...engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType
from ...engine.ir.graph import domain_of
from ..builder import Ref
from ..contents import Need
from ..nodes import Builder, generator


def row_need(g: Builder) -> Need:
    """One extreme value leaves a whole row open."""
    return g.choice(("finite", "finite", "any"))


def epsilon(g: Builder) -> float | None:
    return g.maybe(0.5, 1e-2, 1e-5, 1e-12)


def parameter(g: Builder, dtype: DType, shape: Sequence[int]) -> Ref:
    return g.tensor(dtype, shape, "moderate")


def dtype_beside(g: Builder, x: Ref, position: int) -> DType:
    """The dtype of another input: that of x, or now and then any that its own type parameter allows."""
    name = g.signature.inputs[position].type
    return g.dtype(name, None if g.chance(0.2) else g.allowed(name, [x.dtype]) or None)


def stash_type(g: Builder, *others: DType) -> DType | None:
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

    x = g.operand(1, 4, row_need(g), shape=input_shape, fits=lambda dims: standard or dims[-1] > 0)
    axes = [axis for axis in range(x.rank) if standard or all(x.shape[axis:])]
    axis = g.spelled(g.choice(axes), x.rank) if g.chance(0.6) else None
    normalized = x.shape[-1 if axis is None else axis :]

    def shape() -> tuple[int, ...]:
        stretched = not domain_of(g.op) and g.chance(0.25)
        return g.stretchable(g.choice((normalized, x.shape))) if stretched else normalized

    scale = parameter(g, dtype_beside(g, x, 1), shape())
    bias = parameter(g, x.dtype, shape()) if g.has("B") and g.chance() else None
    others = {"LayerNormalization": [BFLOAT16], "RMSNormalization": [FLOAT64, FLOAT16, BFLOAT16]}.get(g.op, [])
    stash = stash_type(g, *others)
    g.emit(x, scale, bias, outputs=_wanted_outputs(g), axis=axis, epsilon=epsilon(g), stash_type=stash)


@generator("com.microsoft::SkipLayerNormalization", "com.microsoft::SkipSimplifiedLayerNormalization")
def skip_norm(g: Builder) -> None:
    def shape() -> tuple[int, ...]:
        return *(g.dim() for _ in range(g.choice((1, 2, 2)))), g.width(zero=False)

    x = g.operand(2, 3, row_need(g), shape=shape, fits=lambda dims: dims[-1] > 0)
    shapes = [x.shape, x.shape, x.shape[-2:], (1, *x.shape[-2:])[-x.rank :]]
    skip = g.tensor(x.dtype, g.choice(shapes), g.choice(("moderate", "finite")))
    gamma = parameter(g, x.dtype, x.shape[-1:])
    offsets = [parameter(g, x.dtype, x.shape[-1:]) if g.chance() else None for _ in g.signature.inputs[3:]]
    g.emit(x, skip, gamma, *offsets, outputs=_wanted_outputs(g), epsilon=epsilon(g))

"""Broadcasting arithmetic."""

from functools import partial

import numpy as np

from ..errors import require
from ..facts import note
from ..inference.rules import broadcast, common_shape, same_shape
from ..ir import dims
from ..ir.dims import Dim, Shape
from ..ir.dtypes import FLOATS, precision
from ..ir.graph import TensorType
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import operator

operator("Add", broadcast, since=7, content=lambda a, b: a + b)(bounds.add)
operator("Mul", broadcast, since=7, content=lambda a, b: a * b)(bounds.mul)
operator("Div", broadcast, since=7, content=dims.truncate_divide)(bounds.div)
operator("Neg", same_shape, content=lambda x: -x)(bounds.negate)
operator("Abs", same_shape, content=lambda x: dims.maximum(x, -x))(bounds.absolute)
for _since, _shape in ((1, common_shape), (8, broadcast)):
    operator("Max", _shape, since=_since, content=dims.maximum)(partial(bounds.extreme, greatest=True))
    operator("Min", _shape, since=_since, content=dims.minimum)(partial(bounds.extreme, greatest=False))


@operator("Sub", broadcast, since=7, content=lambda a, b: a - b)
def sub(a: Tensor, b: Tensor) -> Tensor:
    # Models invert a mask so, and then multiply it by the lowest float, which would blow up the least radius.
    if a.is_float and a.is_exact and b.is_exact and np.all(a.value == 1) and np.all((b.value == 0) | (b.value == 1)):
        return Tensor(a.value - b.value, a.dtype)
    return bounds.sub(a, b)


def mod_shape(a: TensorType, b: TensorType, *, fmod: int, version: int) -> Shape:
    require(fmod in (0, 1), f"fmod is {fmod}, but must be 0 or 1")
    require(fmod or version >= 28 or a.dtype not in FLOATS, "before opset 28, floats need fmod=1")
    return broadcast(a, b)


def mod_content(a: Dim, b: Dim, *, fmod: int) -> Dim:
    return a - b * dims.truncate_divide(a, b) if fmod else dims.modulo(a, b)


@operator("Mod", mod_shape, content=mod_content)
def mod(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    remainder = np.fmod if fmod else np.mod
    if not a.is_float:
        bounds.check_divisor(a, b)
        return Tensor(remainder(a.value, b.value), a.dtype).opened(a.radii + b.radii > 0)
    value = remainder(a.value, b.value)
    quotient = np.abs(a.value / b.value)
    radius = a.radii + np.where(b.radii > 0, (quotient + 1) * b.radii, 0.0)
    # Within its radius of a multiple of b, the remainder may jump by b.
    near_jump = (radius > 0) & ~(np.minimum(np.abs(value), np.abs(b.value) - np.abs(value)) > radius + b.radii)
    # The remainder of fmod is exact; the floored one may add b to it, which rounds.
    rounding = 0.0 if fmod else np.where(np.isfinite(value), np.abs(value), 0.0) * precision(a.dtype).eps
    return Tensor(value, a.dtype, np.where(near_jump | np.isinf(b.radii), np.inf, radius + rounding))


note("Min Max", kin="variadic")
note("Add Sub Mul Div Mod", sort="arithmetic")
note("Neg Abs", sort="unary")
note("Add Neg", plainness=2)
note("Sub Abs", plainness=1)
note("Div Mod", hazard=hazards.overflowing_quotient)

"""Values of one shape and many widths, most of which are read once, so that a memory planner reuses their buffers."""

from contextlib import suppress

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import BY_NAME, FLOAT32
from ..builder import DoesNotFit, Ref
from ..contents import fitted
from ..nodes import REFUSALS, Builder
from ..strategies import family
from .general import finish

_FIRST_OPSET_WITH_SUB_BYTE_TYPES = 21
# A planner that compares the sizes of elements takes each type of the first row for one of the second.
_NARROW = ("int4", "uint4", "int4", "uint4", "int2", "uint2")
_BYTES = ("int8", "uint8", "int8", "uint8", "bool", "float8_e4m3fn")
_WIDE = ("float32", "float32", "int32", "float16", "int16")


def _converted(g: Builder, x: Ref) -> Ref:
    dtype = BY_NAME[g.choice(g.choice((_NARROW, _BYTES, _WIDE)))]
    if x.dtype == FLOAT32 and dtype.name not in ("bool", *_WIDE) and g.chance(0.7):
        scale, zero = (g.given(np.asarray(n, each), "initializer") for n, each in ((1, FLOAT32), (0, dtype)))
        return g.add("QuantizeLinear", x, scale, zero)
    if x.dtype.name in _NARROW + _BYTES and g.chance(0.4):
        return g.add("DequantizeLinear", x, g.given(np.float32(1), "initializer"))
    return g.add("Cast", x, to=dtype)


@family("buffers", ["Cast", "QuantizeLinear"], least_nodes=4, on_optimizers=0.02)
def buffers(g: Builder) -> Example:
    spans = g.scope.within([(_FIRST_OPSET_WITH_SUB_BYTE_TYPES, g.scope.max_opset)])
    if not spans:
        raise DoesNotFit("these opsets have no sub-byte types")
    g.opset, shape = g.integer(*spans[0]), (*g.shape(0, 2), g.width())
    # Every type holds 0 and 1.
    live = [g.given(fitted(g.rng().integers(0, 2, shape), FLOAT32), "input") for _ in range(g.integer(1, 3))]
    for _ in range(g.integer(5, 14)):
        x = g.choice(live)
        with suppress(*REFUSALS), g.attempt():
            live.append(_converted(g, x))
            if g.chance(0.85):
                live.remove(x)
    return finish(g)

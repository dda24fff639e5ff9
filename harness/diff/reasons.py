"""Says in words why a value of the second model differs from its counterpart."""

import numpy as np

from ...engine.ir.dtypes import FLOAT64, FLOATS, NAMES, precision
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Plain
from .distance import MASKED, error, is_numeric

_CLIPPED = 1.1


def _short(number: float) -> str:
    return f"{number:.2g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def reason(a: Plain, b: Plain, node: Node | None) -> str:
    """Returns nothing unless precision or range is the reason. `node` is the one that gives `b`."""
    if not (is_numeric(a) and is_numeric(b) and a.size == b.size and a.dtype in FLOATS and b.dtype in FLOATS):
        return ""
    with np.errstate(invalid="ignore"):
        right, own, name = a.reshape(-1).astype(FLOAT64), b.reshape(-1).astype(FLOAT64), NAMES[b.dtype]
    sizes, (_, least, largest) = np.where(np.isfinite(right) & (right > MASKED), np.abs(right), 0.0), precision(b.dtype)
    if (peak := sizes[np.isinf(own)].max(initial=0.0)) > largest:
        return f"overflows {name}: {_short(peak)}"
    if (np.isnan(own) & ~np.isnan(right)).any():
        return "gives NaN"
    if (np.isinf(own) & (sizes > 0)).any():
        return "gives infinity"
    if node and node.op == "DequantizeLinear":
        reach = float(np.abs(own).max(initial=0.0))
        is_clipped = sizes.max(initial=0.0) > _CLIPPED * reach
        return f"is clipped by quantization: {_short(sizes.max())} to {_short(reach)}" if is_clipped else "is quantized"
    if b.dtype.itemsize >= a.dtype.itemsize:
        return ""
    vanished = (own == 0) & (sizes > 0) & (sizes < least)
    if vanished.any() and error(right, np.where(vanished, right, own)) < error(right, own) / 2:
        return f"underflows {name}: {_short(sizes[vanished].max())}"
    return f"computes in {name}"

"""The draws that the operators of `ai.onnx.ml` share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine.ir.dtypes import FLOATS, STRING, Array, DType
from .builder import Ref
from .contents import TEXTS, Need
from .nodes import Builder

_NUMBERS = (0, 1, 2, 3, 5, -1, 7, 100, -8, 11)


def features(g: Builder, need: Need = "moderate") -> Ref:
    """A batch of rows."""

    def shape() -> tuple[int, int]:
        # Runtimes share out the rows among threads only from some dozens on.
        return g.width(), g.choice((1, 2, 3, 4, 9))

    return g.operand(2, 2, need, shape=shape, fits=lambda dims: 0 < dims[1] <= 64)


def weights(g: Builder, count: int, least: float = -2.0, most: float = 2.0) -> list[float]:
    return np.round(g.rng().uniform(least, most, count), g.choice((1, 1, 7))).tolist()


def keys(g: Builder, dtype: DType, count: int) -> Array:
    """Distinct, and in no order."""
    pool: Sequence[Any] = TEXTS if dtype == STRING else _NUMBERS
    if dtype in FLOATS:
        pool = (*_NUMBERS[:7], 0.5, np.nan, 0.1)
    elif dtype.itemsize == 8 and dtype != STRING:
        pool = (*_NUMBERS[:9], 2**53 + 1)
    # The odd ones are at the end of each pool.
    return np.array((g.permutation(pool) if g.chance() else pool[:: g.choice((1, -1, -1))])[:count], dtype)


def listed(prefix: str, values: Array, integers: str = "int64s") -> dict[str, Any]:
    """The attribute for values of this type."""
    kind = "strings" if values.dtype == STRING else "floats" if values.dtype in FLOATS else integers
    return {prefix + kind: values.tolist()}


def transform(g: Builder) -> str | None:
    return g.choice((None, None, "NONE", "LOGISTIC", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"))

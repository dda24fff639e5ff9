"""Values as Python source."""

import math

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOAT64, FLOATS, STRING, Array, DType
from ...engine.numerics.tensor import Plain

_MOST_ELEMENTS = 64


class TooLarge(Exception):
    """For a literal."""


def dtype_source(dtype: DType) -> str:
    is_numpys = dtype.type.__module__ == "numpy"
    return (
        "object"
        if dtype == STRING
        else "bool"
        if dtype.kind == "b"
        else f"{'np' if is_numpys else 'ml_dtypes'}.{dtype.name}"
    )


def _element(item: object, dtype: DType) -> str:
    if isinstance(item, list):
        return f"[{', '.join(_element(each, dtype) for each in item)}]"
    if isinstance(item, float) and not math.isfinite(item):
        return "-" * (math.copysign(1, item) < 0) + f"np.{abs(item)}"
    if isinstance(item, float) and dtype != FLOAT64:
        # The fewest digits that give this number.
        digits = str((dtype if dtype.kind == "f" and dtype.itemsize > 1 else FLOAT32).type(item))
        return digits if np.array(float(digits)).astype(dtype) == item else repr(item)
    return repr(item)


def _array(array: Array) -> str:
    dtype, flat = dtype_source(array.dtype), array.reshape(-1)
    if not array.size:
        return f"np.zeros({array.shape}, {dtype})"
    numbers = array.astype(FLOAT64) if array.dtype in FLOATS else array
    if array.size > 4 and array.dtype != STRING and array.tobytes() == flat[:1].tobytes() * array.size:
        return f"np.full({array.shape}, {_element(numbers.item(0), array.dtype)}, {dtype})"
    if array.size > _MOST_ELEMENTS:
        raise TooLarge
    return f"np.array({_element(numbers.tolist(), array.dtype)}, {dtype})"


def literal(plain: Plain) -> str:
    if isinstance(plain, list):
        return f"[{', '.join(map(literal, plain))}]"
    return "None" if plain is None else _array(np.asarray(plain))


def long_string(text: str) -> str:
    """Whatever the text holds stays text."""
    escaped = "".join(
        each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text.replace("\\", "\\\\")
    )
    return '"""\n' + escaped.replace('"""', '\\"\\"\\"') + '"""'

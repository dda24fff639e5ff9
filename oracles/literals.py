"""Values as Python source."""

import math
from typing import Any

import numpy as np

from ..engine.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, FLOATS, STRING, Array, DType
from ..engine.numerics.tensor import Plain

MOST_ELEMENTS = 64


class TooLarge(Exception):
    """A tensor has too many elements for a literal."""


def dtype_source(dtype: DType) -> str:
    if dtype == STRING or dtype.kind == "b":
        return "object" if dtype == STRING else "bool"
    return f"{'np' if dtype.type.__module__ == 'numpy' else 'ml_dtypes'}.{dtype.name}"


def _shortest(item: Any, dtype: DType) -> Any:
    """Returns each number with the fewest digits that give it."""
    if isinstance(item, list):
        return [_shortest(each, dtype) for each in item]
    is_narrow = isinstance(item, float) and math.isfinite(item) and dtype != FLOAT64
    return float(str((FLOAT16 if dtype == FLOAT16 else FLOAT32).type(item))) if is_narrow else item


def elements(item: object) -> str:
    if isinstance(item, list):
        return f"[{', '.join(map(elements, item))}]"
    if isinstance(item, float) and not math.isfinite(item):
        return f"{'-' if math.copysign(1, item) < 0 else ''}np.{abs(item)}"
    return repr(item)


def _array(array: Array, most: float) -> str:
    dtype, flat = dtype_source(array.dtype), array.reshape(-1)
    if not array.size:
        return f"np.zeros({array.shape}, {dtype})"
    is_uniform = array.size > 4 and array.dtype != STRING and array.tobytes() == flat[:1].tobytes() * array.size
    if array.size > most and not is_uniform:
        raise TooLarge
    shown = flat[:1].reshape(()) if is_uniform else array
    items = _shortest((shown.astype(FLOAT64) if array.dtype in FLOATS else shown).tolist(), array.dtype)
    # Some numbers of narrow types, and most NaNs, can be written only as their bits.
    if array.dtype in FLOATS and np.array(items, array.dtype).tobytes() != shown.tobytes():
        return f"{_array(array.view(f'u{array.itemsize}'), most)}.view({dtype})"
    start = f"np.full({array.shape}, " if is_uniform else "np.array("
    return f"{start}{elements(items)}, {dtype})"


def literal(plain: Plain, most: float = MOST_ELEMENTS) -> str:
    if isinstance(plain, list):
        return f"[{', '.join(map(literal, plain))}]"
    if isinstance(plain, dict):
        return "{" + ", ".join(f"{key!r}: {elements(value)}" for key, value in plain.items()) + "}"
    return "None" if plain is None else _array(np.asarray(plain), most)


def long_string(text: str) -> str:
    """Returns a literal in triple quotes, in which whatever the text holds stays text."""
    escaped = "".join(
        each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text.replace("\\", "\\\\")
    )
    return '"""\n' + escaped.replace('"""', '\\"\\"\\"') + '"""'

"""How near two values of different models are."""

import hashlib
import math

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOAT64, FLOATS, STRING, Array, DType, precision
from ...engine.ir.graph import MapType, SequenceType, TensorType, ValueType
from ...engine.numerics.tensor import Plain, from_plain
from ...oracles import wire
from ..models.limit import Limit

_LAST_PLACES = 16
_SAMPLE = 128
MASKED = -1e9
"""A float16 copy clips what lies below, and loses nothing by it."""


def digest(plain: Plain) -> bytes:
    """Returns a hash of an array's elements, whatever its shape."""
    return hashlib.sha1(wire.pack(plain.reshape(-1) if isinstance(plain, np.ndarray) else plain)).digest()


def is_numeric(plain: Plain) -> bool:
    return isinstance(plain, np.ndarray) and plain.dtype.kind not in "OUSc"


def sample(array: Array, count: int = _SAMPLE) -> Array:
    """Returns the elements at places that depend only on the size. A regular stride would keep to one channel."""
    places = (np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * array.size).astype(np.int64)
    return (array.reshape(-1)[places] if array.size > count else array.reshape(-1)).astype(FLOAT64)


def _gaps(a: Array, b: Array) -> Array:
    gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.abs(a - b))
    return np.where(np.isnan(gaps), np.inf, gaps)


def _unmasked_gaps(a: Array, b: Array) -> Array:
    return np.where((a <= MASKED) & (b <= -1e4), 0.0, _gaps(a, b))


def saturated(values: Array, dtype: DType) -> Array:
    """Returns values within the range of a 16-bit float type, so that one that overflows is still recognized."""
    largest = precision(dtype).largest if dtype in FLOATS and dtype.itemsize == 2 else math.inf
    return np.clip(values.astype(FLOAT64), -largest, largest) if largest < math.inf else values


def errors(a: Array, b: Array) -> Array:
    """Returns the root mean square of the differences along the last axis, relative to that of `a`."""
    with np.errstate(all="ignore"):
        gaps = _unmasked_gaps(a, b)
        size = np.where(np.isfinite(a) & (a > MASKED), a, 0.0)
        ratio = np.linalg.norm(gaps, axis=-1) / np.linalg.norm(size, axis=-1)
        return np.where(gaps.any(-1), np.nan_to_num(ratio, nan=np.inf, posinf=np.inf), 0.0)


def error(a: Plain, b: Plain) -> float:
    """Returns the relative error, which is infinite for values that cannot be compared."""
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return max(map(error, a, b), default=0.0)
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return error(*(np.array([each[key] for key in a]) for each in (a, b)))
    if is_numeric(a) and is_numeric(b) and a.size == b.size:
        return float(errors(a.reshape(-1).astype(FLOAT64), b.reshape(-1).astype(FLOAT64)))
    return 0.0 if digest(a) == digest(b) else math.inf


def largest_gap(a: Plain, b: Plain) -> float | None:
    """Returns None for values that cannot be compared element by element."""
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return largest_gap(*(np.array([each[key] for key in a]) for each in (a, b)))
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        gaps = list(map(largest_gap, a, b))
        return None if None in gaps else max(filter(None, gaps), default=0.0)
    if not (is_numeric(a) and is_numeric(b) and a.shape == b.shape):
        return None
    with np.errstate(all="ignore"):
        return float(_unmasked_gaps(a.astype(FLOAT64), b.astype(FLOAT64)).max(initial=0.0))


def is_within(a: Plain, b: Plain, limit: Limit) -> bool:
    """Whether `b` meets the user's limit, in any float type. What is no float has to be the same."""
    gap = largest_gap(a, b)
    bound = None if gap is None else limit.bound(from_plain(a, _type_of(a)))
    return is_same(a, b) if gap is None or bound is None else gap <= bound


def _type_of(plain: Plain) -> ValueType:
    if isinstance(plain, np.ndarray):
        return TensorType()
    items = plain if isinstance(plain, list) else [plain]
    is_map = any(isinstance(each, dict) for each in items)
    return MapType(STRING, TensorType(FLOAT32), items is plain) if is_map else SequenceType(TensorType(FLOAT32))


def strays(a: Array, b: Array, radius: Array | float = 0.0, places: int = _LAST_PLACES) -> int:
    """Counts the elements of two numeric arrays of one size that are further apart than rounding explains."""
    if a.dtype.kind in "iu" and b.dtype.kind in "iu" and not np.any(radius):
        return int((a.reshape(-1) != b.reshape(-1)).sum())
    eps = min((precision(each.dtype).eps for each in (a, b) if each.dtype in FLOATS), default=0.0)
    sizes = np.abs(sample(a, 8 * _SAMPLE))
    # An element near zero is the difference of larger ones. The quartile passes over the -1e38 of a mask.
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    usual = 4 * float(np.quantile(sizes, 0.25)) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        first, second = a.reshape(-1).astype(FLOAT64), b.reshape(-1).astype(FLOAT64)
        allowed = min(places * eps, max(2 * eps, 1e-4)) * (np.abs(first) + usual) + np.reshape(radius, -1)
        return int((_gaps(first, second) > np.where(np.isfinite(allowed), allowed, 0.0)).sum())


def is_same(a: Plain, b: Plain) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return not strays(a, b) if is_numeric(a) and is_numeric(b) else digest(a) == digest(b)

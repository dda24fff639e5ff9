"""Element types. A dtype is a NumPy dtype everywhere; ml_dtypes supplies those that NumPy lacks."""

from functools import cache
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper

from ..errors import InvalidModel

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, Any]

BOOL: DType = np.dtype(np.bool_)
STRING: DType = np.dtype(object)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
INT8: DType = np.dtype(np.int8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT8: DType = np.dtype(np.uint8)
UINT16: DType = np.dtype(np.uint16)
UINT32: DType = np.dtype(np.uint32)
UINT64: DType = np.dtype(np.uint64)

_BY_CODE: dict[int, DType] = {
    code: np.dtype(helper.tensor_dtype_to_np_dtype(code)) for code in TensorProto.DataType.values() if code
}
_CODES = {dtype: code for code, dtype in _BY_CODE.items()}
# The spelling of the operator schemas: "float", "double", "float8e4m3fn".
SCHEMA_NAMES = {dtype: TensorProto.DataType.Name(code).lower() for dtype, code in _CODES.items()}

COMMON = (FLOAT32, INT64, INT32, FLOAT16, FLOAT64, BOOL, INT8, UINT8, INT16, UINT16, UINT32, UINT64, BFLOAT16)
# Plainest first: the order in which draws shrink and reducers retype.
ALL: tuple[DType, ...] = COMMON + tuple(dtype for dtype in _CODES if dtype not in COMMON)
NAMES = {dtype: "string" if dtype == STRING else dtype.name for dtype in ALL}
BY_NAME = {name: dtype for dtype, name in NAMES.items()}
FLOATS = frozenset(dtype for dtype in ALL if "float" in dtype.name)
INTEGERS = frozenset(dtype for dtype in ALL if "int" in dtype.name)


def from_code(code: int) -> DType:
    if code not in _BY_CODE:
        raise InvalidModel(f"{code} is not an ONNX element type")
    return _BY_CODE[code]


def to_code(dtype: DType) -> int:
    return _CODES[dtype]


class Precision(NamedTuple):
    eps: float
    """The distance from 1 to the next number."""
    underflow: float
    """The absolute error of a result near zero."""
    largest: float


@cache
def precision(dtype: DType) -> Precision:
    info = ml_dtypes.finfo(dtype)
    # Types with float32's range or more may flush subnormal results; the narrow ones live in that range.
    underflow = info.smallest_normal if info.nexp >= 8 else info.smallest_subnormal
    # The engine itself computes in float64, so there it errs as much as the implementation under test.
    eps = float(info.eps) * (2 if dtype == FLOAT64 else 1)
    return Precision(eps, float(underflow), float(info.max))


@cache
def limits(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of an integer or boolean type."""
    if dtype == BOOL:
        return 0, 1
    info = ml_dtypes.iinfo(dtype)
    return int(info.min), int(info.max)


def accumulator(dtype: DType) -> DType:
    """The least precision in which a sum of floats may be accumulated."""
    return FLOAT64 if dtype == FLOAT64 else FLOAT32

"""Types that cover several values: both branches of an If, every pass of a loop, every item of a sequence."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeVar

from ..errors import InvalidModel
from ..ir.dims import Dim, fresh, is_fresh
from ..ir.dtypes import NAMES, DType
from ..ir.graph import MapType, OptionalType, SequenceType, TensorType, ValueType

UNKNOWN = TensorType()
V = TypeVar("V", bound=ValueType)


def _join_dims(a: Dim, b: Dim) -> Dim:
    return a if a == b else fresh()


def join_tensors(a: TensorType, b: TensorType, join_dims: Callable[[Dim, Dim], Dim] = _join_dims) -> TensorType:
    if a.dtype is not None and b.dtype is not None and a.dtype != b.dtype:
        raise InvalidModel(f"one value is {NAMES[a.dtype]} and another {NAMES[b.dtype]}, but they must be of one type")
    dtype = b.dtype if a.dtype is None else a.dtype
    if a.dims is None or b.dims is None or a.rank != b.rank:
        return TensorType(dtype)
    return TensorType(dtype, tuple(map(join_dims, a.dims, b.dims)))


def join(a: ValueType, b: ValueType, join_dims: Callable[[Dim, Dim], Dim] = _join_dims) -> ValueType:
    """A type that holds for both. Content is dropped."""
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        return join_tensors(a, b, join_dims)
    if UNKNOWN in (a, b):
        return UNKNOWN
    if isinstance(a, MapType) and a == b:
        return a
    if isinstance(a, OptionalType):
        element = join(a.element, b.element if isinstance(b, OptionalType) else b, join_dims)
        return element if isinstance(element, OptionalType | MapType) else OptionalType(element)
    if not isinstance(a, SequenceType) or not isinstance(b, SequenceType):
        raise InvalidModel(f"one value is a {a} and another a {b}, but they must be of one type")
    element = join_tensors(a.element, b.element, join_dims)
    # An empty sequence says nothing about the shape of items.
    if a.items == () or b.items == ():
        element = TensorType(element.dtype, (b if a.items == () else a).element.dims)
    return SequenceType(element, () if a.items == b.items == () else None)


def sequence_of(items: Sequence[TensorType], dtype: DType | None = None) -> SequenceType:
    first = TensorType(dtype, items[0].dims if items else None)
    return SequenceType(reduce(join_tensors, items, first), tuple(items))


def renewed(value_type: V) -> V:
    """One instance of a type that covers many: its run-time dims need not equal those of another instance."""
    if isinstance(value_type, TensorType):
        dims = value_type.dims and tuple(fresh() if is_fresh(dim) else dim for dim in value_type.dims)
        return TensorType(value_type.dtype, dims)  # type: ignore[return-value]
    return OptionalType(renewed(value_type.element)) if isinstance(value_type, OptionalType) else value_type  # type: ignore[return-value]

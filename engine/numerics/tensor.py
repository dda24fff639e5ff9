"""The values that kernels take and return: each element comes with the distance that a correct result may stray."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..errors import Undefined
from ..ir.dtypes import FLOAT64, FLOATS, STRING, Array, DType
from ..ir.graph import OptionalType, SequenceType, TensorType, ValueType, element_type


class Tensor:
    """A tensor of type `dtype`. Floats are held as float64, other types as themselves.

    `radius` is None if every element is exact. Otherwise it is a float64 array of the value's shape, in which infinity
    marks an element that the specification leaves open. Neither array is ever modified in place.
    """

    __slots__ = ("dtype", "final_radius", "given", "radius", "value")

    def __init__(self, value: Any, dtype: DType, radius: Any = None, *, given: bool = False) -> None:
        self.value: Array = np.asarray(value, FLOAT64 if dtype in FLOATS else dtype)
        self.dtype = dtype
        if radius is not None:
            radius = np.asarray(radius, FLOAT64)
            if radius.shape != self.value.shape:
                radius = np.broadcast_to(radius, self.value.shape)
        self.radius: Array | None = radius
        # An overflow must show as infinity in a result, though what later steps make of it is open.
        self.final_radius: Array | None = radius
        # Only in a feed or a constant is the sign of a zero certain.
        self.given = given

    @staticmethod
    def of(array: Any) -> Tensor:
        array = np.asarray(array)
        # Widening a signalling NaN counts as an invalid operation.
        with np.errstate(invalid="ignore"):
            return Tensor(array, STRING if array.dtype.kind in "US" else array.dtype, given=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def rank(self) -> int:
        return self.value.ndim

    @property
    def size(self) -> int:
        return self.value.size

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_exact(self) -> bool:
        return self.radius is None or not self.radius.any()

    @property
    def radii(self) -> Array:
        """The radius, as an array even where it is None."""
        return np.zeros(self.shape) if self.radius is None else self.radius

    def exactly(self) -> Array:
        """The value of an operand that decides a shape or an address, and so must not be in doubt."""
        if not self.is_exact:
            raise Undefined("an operand that selects or sizes the result is not exactly determined")
        return self.value

    def plain(self) -> Array:
        """The value as an array of the tensor's own dtype."""
        with np.errstate(all="ignore"):
            return self.value.astype(self.dtype, copy=False)

    def moved(self, move: Callable[[Array], Any]) -> Tensor:
        """Rearranges elements and radii alike. Whatever `move` fills in must be zero."""
        return Tensor(move(self.value), self.dtype, None if self.radius is None else move(self.radius))

    def __getitem__(self, index: Any) -> Tensor:
        return self.moved(lambda array: array[index])

    def reshape(self, *shape: int) -> Tensor:
        return self.moved(lambda array: array.reshape(shape))

    def transpose(self, *axes: int) -> Tensor:
        return self.moved(lambda array: array.transpose(axes))

    def swapaxes(self, first: int, second: int) -> Tensor:
        return self.moved(lambda array: array.swapaxes(first, second))

    def broadcast_to(self, shape: Sequence[int]) -> Tensor:
        return self.moved(lambda array: np.broadcast_to(array, shape))

    def opened(self, where: Any) -> Tensor:
        """The same tensor with the elements under a mask left open."""
        return Tensor(self.value, self.dtype, np.where(where, np.inf, self.radii)) if np.any(where) else self

    def __repr__(self) -> str:
        return f"Tensor({self.value!r}, {self.dtype}, radius={self.radius!r})"


def combined(move: Callable[..., Any], *tensors: Tensor) -> Tensor:
    """`Tensor.moved` for a result that takes its elements from several tensors of one dtype."""
    exact = all(tensor.radius is None for tensor in tensors)
    radius = None if exact else move(*(tensor.radii for tensor in tensors))
    return Tensor(move(*(tensor.value for tensor in tensors)), tensors[0].dtype, radius)


def concatenate(tensors: Sequence[Tensor], axis: int) -> Tensor:
    return combined(lambda *arrays: np.concatenate(arrays, axis), *tensors)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return combined(lambda *arrays: np.stack(arrays, axis), *tensors)


@dataclass(frozen=True, slots=True, eq=False)
class TensorSequence:
    items: tuple[Tensor, ...]
    dtype: DType


@dataclass(frozen=True, slots=True, eq=False)
class Maybe:
    """An ONNX optional. None itself stands for an omitted input."""

    item: Tensor | TensorSequence | None
    type: OptionalType


Value: TypeAlias = Tensor | TensorSequence | Maybe
Plain: TypeAlias = Any
"""A value as runtimes take and return it: an array, a list of arrays, or None for an empty optional."""
Feeds: TypeAlias = dict[str, Plain]


def to_plain(value: Value | None) -> Plain:
    if isinstance(value, TensorSequence):
        return [item.plain() for item in value.items]
    if isinstance(value, Maybe):
        return to_plain(value.item)
    return None if value is None else value.plain()


def from_plain(plain: Plain, declared: ValueType) -> Value:
    if isinstance(declared, OptionalType):
        item = None if plain is None else from_plain(plain, declared.element)
        assert not isinstance(item, Maybe)
        return Maybe(item, declared)
    if isinstance(declared, SequenceType):
        items = tuple(map(Tensor.of, plain))
        return TensorSequence(items, items[0].dtype if items else np.dtype(element_type(declared).dtype))
    return Tensor.of(plain)


def type_of(value: Value) -> ValueType:
    """The concrete type of a value, with its content where that is exact."""
    if isinstance(value, Tensor):
        return TensorType(value.dtype, value.shape, value.value if value.is_exact else None)
    if isinstance(value, TensorSequence):
        items = tuple(TensorType(item.dtype, item.shape) for item in value.items)
        return SequenceType(TensorType(value.dtype), items)
    item = None if value.item is None else type_of(value.item)
    return OptionalType(item) if isinstance(item, TensorType | SequenceType) else value.type

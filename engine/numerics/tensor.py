"""The values that kernels take and return: each element comes with the distance that a correct result may stray."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..errors import Undefined
from ..ir.dtypes import FLOAT64, FLOATS, STRING, Array, DType
from ..ir.graph import MapType, OptionalType, SequenceType, TensorType, ValueType, element_type
from .answers import Answers, OneOf


class Tensor:
    """A tensor of type `dtype`. Floats are held as float64, other types as themselves.

    `radius` is None if every element is exact. Otherwise it is a float64 array of the value's shape, in which infinity
    marks an element that the specification leaves open. Neither array is ever modified in place.
    """

    __slots__ = ("answers", "ceiling", "dtype", "final_radius", "given", "radius", "value")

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
        # What some of the open elements of a result may be.
        self.answers: Answers | None = None
        # What open elements cannot exceed. A logit under a mask of the lowest float may be -inf, but is never large.
        self.ceiling: Array | None = None

    @staticmethod
    def of(array: Any) -> Tensor:
        array = np.asarray(array)
        if array.dtype.kind in "biu":
            return Tensor(array, array.dtype, given=True)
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

    @property
    def judged(self) -> int:
        """How many elements of a result are held to a bound or to a set of answers."""
        bounded = self.size if self.final_radius is None else int(np.isfinite(self.final_radius).sum())
        return bounded + (int(self.answers.judged.sum()) if self.answers else 0)

    @property
    def upper(self) -> Array:
        """What no element of a float tensor exceeds. Infinity where it may be NaN."""
        end = np.where(self.radii < np.inf, self.value + self.radii, np.inf if self.ceiling is None else self.ceiling)
        return np.where(np.isnan(end), np.inf, end)

    def below(self, ceiling: Any) -> Tensor:
        """The same tensor, with a limit on its open elements."""
        result = Tensor(self.value, self.dtype, self.radius)
        result.final_radius, result.answers = self.final_radius, self.answers
        result.ceiling = np.broadcast_to(np.where(np.isnan(ceiling), np.inf, ceiling), self.shape)
        return result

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
        result = Tensor(move(self.value), self.dtype, None if self.radius is None else move(self.radius))
        return result if self.ceiling is None else result.below(move(self.ceiling))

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
        if not np.any(where):
            return self
        result = Tensor(self.value, self.dtype, np.where(where, np.inf, self.radii))
        return result if self.ceiling is None else result.below(np.where(where, np.inf, self.ceiling))

    def limited_to(self, answers: Answers) -> Tensor:
        """As a kernel's last step: the elements that `answers` judges may be those, and are open to later steps."""
        if not answers.judged.any():
            return self
        result = self.opened(answers.judged.reshape(self.shape))
        result.answers = answers
        return result

    def or_else(self, where: Any, *others: Tensor | float) -> Tensor:
        """Under a mask, an element may be its own value or that of any of the others. A later step finds it open."""
        if not np.any(where):
            return self
        options = [other if isinstance(other, Tensor) else Tensor(other, self.dtype) for other in others]
        options = [Tensor(self.value, self.dtype, np.where(self.radii < np.inf, self.radii, 0.0)), *options]
        settled = np.broadcast_to(where, self.shape)
        for option in options:
            settled = settled & (option.radii < np.inf)
        return self.opened(where).limited_to(OneOf(settled, tuple(options)))

    def __repr__(self) -> str:
        return f"Tensor({self.value!r}, {self.dtype}, radius={self.radius!r})"


def combined(move: Callable[..., Any], *tensors: Tensor) -> Tensor:
    """`Tensor.moved` for a result that takes its elements from several tensors of one dtype."""
    exact = all(tensor.radius is None for tensor in tensors)
    radius = None if exact else move(*(tensor.radii for tensor in tensors))
    result = Tensor(move(*(tensor.value for tensor in tensors)), tensors[0].dtype, radius)
    if all(tensor.ceiling is None for tensor in tensors):
        return result
    return result.below(move(*(tensor.upper for tensor in tensors)))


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


@dataclass(frozen=True, slots=True, eq=False)
class Maps:
    """One map, or with values of rank 2 a sequence of maps that share their keys."""

    keys: Array
    values: Tensor

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def size(self) -> int:
        return self.values.size


Value: TypeAlias = Tensor | TensorSequence | Maybe | Maps
Plain: TypeAlias = Any
"""A value as runtimes take and return it: an array, a dict, a list of either, or None for an empty optional."""
Feeds: TypeAlias = dict[str, Plain]


def tensors_in(value: Value | None) -> list[Tensor]:
    if isinstance(value, TensorSequence):
        return list(value.items)
    if isinstance(value, Maybe | Maps):
        return tensors_in(value.item if isinstance(value, Maybe) else value.values)
    return [] if value is None else [value]


def with_tensors(value: Value, tensors: Iterable[Tensor]) -> Value:
    """Returns a value of the same kind that holds these in place of `tensors_in(value)`."""
    if isinstance(value, TensorSequence):
        return TensorSequence(tuple(tensors), value.dtype)
    if isinstance(value, Maybe):
        item = value.item and with_tensors(value.item, tensors)
        assert not isinstance(item, Maybe | Maps)
        return Maybe(item, value.type)
    [tensor] = tensors
    return Maps(value.keys, tensor) if isinstance(value, Maps) else tensor


def to_plain(value: Value | None) -> Plain:
    if isinstance(value, TensorSequence):
        return [item.plain() for item in value.items]
    if isinstance(value, Maybe):
        return to_plain(value.item)
    if isinstance(value, Maps):
        maps = [dict(zip(value.keys.tolist(), row)) for row in np.atleast_2d(value.values.plain()).tolist()]
        return maps if value.values.rank == 2 else maps[0]
    return None if value is None else value.plain()


def from_plain(plain: Plain, declared: ValueType) -> Value:
    if isinstance(declared, OptionalType):
        item = None if plain is None else from_plain(plain, declared.element)
        assert not isinstance(item, Maybe | Maps)
        return Maybe(item, declared)
    if isinstance(declared, MapType):
        maps = plain if declared.is_listed else [plain]
        keys = list(maps[0]) if maps else []
        rows = np.array([[each[key] for key in keys] for each in maps], declared.element.dtype)
        shape = (len(maps), len(keys)) if declared.is_listed else (len(keys),)
        return Maps(np.array(keys, declared.key), Tensor.of(rows.reshape(shape)))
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
    if isinstance(value, Maps):
        return MapType(value.keys.dtype, TensorType(value.dtype, ()), value.values.rank == 2)
    item = None if value.item is None else type_of(value.item)
    return OptionalType(item) if isinstance(item, TensorType | SequenceType) else value.type

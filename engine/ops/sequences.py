"""Sequences and optionals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InvalidModel, Undefined, UnknownShape, require
from ..inference.content import CONTENT_LIMIT, shape_content
from ..inference.joins import UNKNOWN, join, join_tensors, renewed, sequence_of
from ..inference.rules import check_rank, check_single, entries, fixed_entries, ints, normal_axis, with_dim
from ..ir.dims import Dim, at_most, fresh, is_fresh
from ..ir.dtypes import BOOL, FLOAT32, INT64, from_code
from ..ir.graph import OptionalType, SequenceType, TensorType, ValueType, element_type
from ..numerics.tensor import Maybe, Tensor, TensorSequence, Value, concatenate, stack, type_of
from ..registry import operator
from .blocks import cut, split_shapes
from .layout import concat_shape, unsqueeze_shape


def _sequence(x: ValueType) -> SequenceType:
    """The output of an unknown operator may be a sequence too."""
    return x if isinstance(x, SequenceType) else SequenceType(UNKNOWN)


def _forward(position: int, count: int, *, end: bool = False) -> int:
    if not -count <= position < count + end:
        raise InvalidModel(f"position {position} is out of range for a sequence of {count}")
    return position + count if position < 0 else position


def _place(sequence: SequenceType, position: TensorType | None, *, end: bool = False) -> int | None:
    """The index that a position names, by default the last, if both it and the items are known."""
    check_single(position, "position")
    if sequence.items is None:
        return None
    fixed = [len(sequence.items) if end else -1] if position is None else fixed_entries(position)
    return None if fixed is None else _forward(fixed[0], len(sequence.items), end=end)


def _index(sequence: TensorSequence, position: Tensor | None, *, end: bool = False) -> int:
    count = len(sequence.items)
    return count - (not end) if position is None else _forward(ints(position)[0], count, end=end)


def sequence_empty_type(*, dtype: int | None) -> SequenceType:
    return sequence_of([], FLOAT32 if dtype is None else from_code(dtype))


@operator("SequenceEmpty", sequence_empty_type)
def sequence_empty(*, dtype: int | None) -> TensorSequence:
    return TensorSequence((), FLOAT32 if dtype is None else from_code(dtype))


@operator("SequenceConstruct", lambda *items: sequence_of(items))
def sequence_construct(*items: Tensor) -> TensorSequence:
    return TensorSequence(items, items[0].dtype)


def sequence_length_type(x: ValueType) -> TensorType:
    items = _sequence(x).items
    return TensorType(INT64, (), shape_content([fresh() if items is None else len(items)]).reshape(()))


@operator("SequenceLength", sequence_length_type)
def sequence_length(x: TensorSequence) -> Tensor:
    return Tensor(len(x.items), INT64)


def sequence_at_type(x: ValueType, position: TensorType) -> TensorType:
    x = _sequence(x)
    place = _place(x, position)
    return renewed(x.element) if place is None or x.items is None else x.items[place]


@operator("SequenceAt", sequence_at_type)
def sequence_at(x: TensorSequence, position: Tensor) -> Tensor:
    return x.items[_index(x, position)]


def sequence_insert_type(x: ValueType, item: TensorType, position: TensorType | None = None) -> ValueType:
    x = _sequence(x)
    place = _place(x, position, end=True)
    if place is None or x.items is None:
        return join(x, SequenceType(item))
    return sequence_of([*x.items[:place], item, *x.items[place:]], x.element.dtype)


@operator("SequenceInsert", sequence_insert_type)
def sequence_insert(x: TensorSequence, item: Tensor, position: Tensor | None = None) -> TensorSequence:
    place = _index(x, position, end=True)
    return TensorSequence((*x.items[:place], item, *x.items[place:]), x.dtype)


def sequence_erase_type(x: ValueType, position: TensorType | None = None) -> SequenceType:
    x = _sequence(x)
    place = _place(x, position)
    if place is None or x.items is None:
        return SequenceType(x.element)
    return sequence_of(x.items[:place] + x.items[place + 1 :], x.element.dtype)


@operator("SequenceErase", sequence_erase_type)
def sequence_erase(x: TensorSequence, position: Tensor | None = None) -> TensorSequence:
    place = _index(x, position)
    return TensorSequence(x.items[:place] + x.items[place + 1 :], x.dtype)


def _chunks(length: int, size: int) -> list[int]:
    return [min(size, length - start) for start in range(0, length, size)]


def split_to_sequence_type(x: TensorType, split: TensorType | None = None, *, axis: int, keepdims: int) -> SequenceType:
    require(keepdims in (0, 1), f"keepdims is {keepdims}, but must be 0 or 1")
    if x.dims is None:
        return SequenceType(TensorType(x.dtype))
    axis = normal_axis(axis, x.rank)
    length = x.shape[axis]

    def part(size: Dim) -> TensorType:
        dropped = split is None and not keepdims
        return TensorType(x.dtype, x.shape[:axis] + x.shape[axis + 1 :] if dropped else with_dim(x.shape, axis, size))

    if split is not None and split.dims is not None:
        check_rank(split, [0, 1], "split")
        if split.dims and isinstance(count := split.dims[0], int):
            shapes = split_shapes(x, split, axis=axis, output_count=count, version=13)
            return sequence_of([TensorType(x.dtype, shape) for shape in shapes], x.dtype)
    size: Dim = 1 if split is None else fresh() if split.content is None else entries(split)[0]
    require(not at_most(size, 0), f"split is {size}, but must be positive")
    if isinstance(length, int) and isinstance(size, int) and 0 < length <= size * CONTENT_LIMIT:
        return sequence_of([part(each) for each in _chunks(length, size)])
    return SequenceType(part(size if not is_fresh(size) and length % size == 0 else fresh()))


@operator("SplitToSequence", split_to_sequence_type)
def split_to_sequence(x: Tensor, split: Tensor | None = None, *, axis: int, keepdims: int) -> TensorSequence:
    sizes = [1] if split is None else ints(split)
    if 0 in sizes:
        raise Undefined("the specification both allows and forbids a part of length 0")
    parts = cut(x, sizes if split is not None and split.rank else _chunks(x.shape[axis], sizes[0]), axis)
    if split is None and not keepdims:
        parts = [part.moved(lambda array: array.squeeze(axis)) for part in parts]
    return TensorSequence(tuple(parts), x.dtype)


def concat_from_sequence_type(x: ValueType, *, axis: int, new_axis: int) -> TensorType:
    require(new_axis in (0, 1), f"new_axis is {new_axis}, but must be 0 or 1")
    x = _sequence(x)
    require(x.items != (), "an empty sequence cannot be joined")
    parts = x.items or (renewed(x.element),)
    if any(part.dims is None for part in parts):
        return TensorType(x.element.dtype)
    if new_axis:
        parts = tuple(TensorType(part.dtype, unsqueeze_shape(part, [axis])) for part in parts)
    dims = concat_shape(*parts, axis=axis)
    return TensorType(x.element.dtype, dims if x.items else with_dim(dims, axis % len(dims), fresh()))


@operator("ConcatFromSequence", concat_from_sequence_type)
def concat_from_sequence(x: TensorSequence, *, axis: int, new_axis: int) -> Tensor:
    return (stack if new_axis else concatenate)(x.items, axis)


def sequence_map_types(*inputs: ValueType, body: Callable[..., list[Any]], output_count: int) -> list[SequenceType]:
    counts = {len(x.items) for x in inputs if isinstance(x, SequenceType) and x.items is not None}
    require(len(counts) < 2, f"the sequences differ in length: {sorted(counts)}")
    results = body(*(x if isinstance(x, TensorType) else renewed(element_type(x)) for x in inputs))
    require(len(results) == output_count, f"the body has {len(results)} outputs, but the node has {output_count}")
    require(all(isinstance(result, TensorType) for result in results), "the body must give tensors")
    return [SequenceType(join_tensors(result, result)) for result in results]


@operator("SequenceMap", sequence_map_types)
def sequence_map(
    first: TensorSequence, *others: Value, body: Callable[..., list[Tensor]], output_types: Sequence[ValueType]
) -> list[TensorSequence]:
    rows = [
        body(item, *(other.items[index] if isinstance(other, TensorSequence) else other for other in others))
        for index, item in enumerate(first.items)
    ]
    dtypes = [np.dtype(element_type(output).dtype) for output in output_types]
    return [TensorSequence(tuple(row[column] for row in rows), dtype) for column, dtype in enumerate(dtypes)]


def optional_type(x: TensorType | SequenceType | None = None, *, type: ValueType | None) -> OptionalType:
    element = x or type
    if not isinstance(element, TensorType | SequenceType):
        raise InvalidModel("Optional needs an input, or the type of a tensor or a sequence")
    if x and type:
        join(x, type)
    return OptionalType(element)


@operator("Optional", optional_type)
def optional(x: Tensor | TensorSequence | None = None, *, type: ValueType | None) -> Maybe:
    return Maybe(x, optional_type(x and type_of(x), type=type))  # type: ignore[arg-type]


@operator("OptionalHasElement", lambda *_: ())
def optional_has_element(x: Value | None = None) -> Tensor:
    return Tensor((x.item if isinstance(x, Maybe) else x) is not None, BOOL)


def optional_get_element_type(x: ValueType) -> ValueType:
    if x == UNKNOWN:
        raise UnknownShape("an input has unknown type")
    return x.element if isinstance(x, OptionalType) else x


@operator("OptionalGetElement", optional_get_element_type)
def optional_get_element(x: Value) -> Value:
    item = x.item if isinstance(x, Maybe) else x
    if item is None:
        raise Undefined("the optional is empty")
    return item

"""Sequences and optionals. Each is an earlier result, a graph input, or made by a node of its own."""

from collections.abc import Sequence

import numpy as np

from ...engine.ir.dtypes import DType
from ...engine.ir.graph import OptionalType, SequenceType, TensorType
from ...engine.ir.signatures import type_string
from ...engine.numerics.tensor import Maybe, Tensor, TensorSequence, type_of
from ..builder import DoesNotFit, Ref
from ..contents import Need, contents
from ..nodes import Builder, generator
from .blocks import parts


def items_of(ref: Ref) -> tuple[Tensor, ...]:
    assert isinstance(ref.value, TensorSequence)
    return ref.value.items


def _item_dtype(g: Builder) -> DType:
    return g.dtype_among([dtype for dtype in g.signature_of("SequenceConstruct").dtypes["T"] if dtype.kind != "c"])


def new_sequence(g: Builder, dtype: DType, shapes: Sequence[Sequence[int]], need: Need = "any") -> Ref:
    if g.room > 1 and g.chance(0.7 if g.nodes else 0.2):
        if not shapes:
            return g.add("SequenceEmpty", dtype=dtype)
        return g.add("SequenceConstruct", *(g.tensor(dtype, shape, need) for shape in shapes))
    return g.fed(TensorSequence(tuple(Tensor.of(contents(g, dtype, tuple(each), need)) for each in shapes), dtype))


def sequence(g: Builder, least: int = 0, need: Need = "any") -> Ref:
    """A sequence of at least so many items."""
    earlier = [ref for ref in g.refs if isinstance(ref.value, TensorSequence) and len(ref.value.items) >= least]
    if earlier:
        return g.choice(earlier[::-1])
    count = max(g.choice((1, 0, 2, 2, 3, 4)), least)
    if g.nodes and count and g.room > 1 and (tensors := g.existing(lambda ref: _fits_sequence(g, ref), need)):
        first = tensors[0]
        return g.add("SequenceConstruct", first, *(g.tensor(first.dtype, first.shape, need) for _ in range(count - 1)))
    shapes = [g.shape(0, 3)] * count if g.chance() else [g.shape(0, 3) for _ in range(count)]
    return new_sequence(g, _item_dtype(g), shapes, need)


def _fits_sequence(g: Builder, ref: Ref) -> bool:
    return ref.dtype in g.signature_of("SequenceConstruct").dtypes["T"]


def _position(g: Builder, count: int, *, end: bool = False) -> Ref:
    position = g.integer(0, count - (not end))
    return g.setting(np.array(g.spelled(position, count) if position < count else position, g.dtype("I")))


@generator("SequenceEmpty")
def sequence_empty(g: Builder) -> None:
    g.emit(dtype=g.dtype("S") if g.chance(0.7) else None)


@generator("SequenceConstruct")
def sequence_construct(g: Builder) -> None:
    x = g.operand()
    g.emit(x, *(g.tensor(x.dtype, g.shape(0, 3) if g.chance() else x.shape) for _ in range(g.integer(0, 3))))


@generator("SequenceLength")
def sequence_length(g: Builder) -> None:
    g.emit(sequence(g))


@generator("SequenceAt", "SequenceErase")
def sequence_at(g: Builder) -> None:
    x = sequence(g, 1)
    g.emit(x, _position(g, len(items_of(x))) if g.op == "SequenceAt" or g.chance(0.7) else None)


@generator("SequenceInsert")
def sequence_insert(g: Builder) -> None:
    x = sequence(g)
    assert isinstance(x.value, TensorSequence)
    item = g.operand(parameter="T", among=[x.value.dtype])
    g.emit(x, item, _position(g, len(x.value.items), end=True) if g.chance(0.7) else None)


@generator("SplitToSequence")
def split_to_sequence(g: Builder) -> None:
    x = g.operand(1, 4)
    axis = g.axis(x.rank) if g.chance(0.8) else None
    length = x.shape[axis or 0]
    split = None
    if g.chance(0.65):
        listed = length and g.chance()
        sizes = [n for n in parts(g, length, g.integer(1, 4)) if n] if listed else g.integer(1, length + 1)
        split = np.array(sizes, g.dtype("I"))
    g.emit(x, split=split, axis=axis, keepdims=g.maybe(0, 0, 1))


@generator("ConcatFromSequence")
def concat_from_sequence(g: Builder) -> None:
    new_axis = g.flag()
    uniform = [ref for ref in g.refs if len({item.shape for item in getattr(ref.value, "items", ())}) == 1]
    shape = items_of(uniform[-1])[0].shape if uniform else g.shape(0 if new_axis else 1, 3)
    if not (new_axis or shape):
        new_axis = 1
    axis = g.axis(len(shape) + (new_axis or 0))
    shapes = [list(shape) for _ in range(g.integer(1, 4))]
    for other in shapes[1:] if not new_axis else ():
        other[axis] = g.dim()
    g.emit(uniform[-1] if uniform else new_sequence(g, g.dtype(), shapes), axis=axis, new_axis=new_axis)


def _takes(g: Builder, ref: Ref) -> bool:
    return type_string(type_of(ref.value)) in g.signature.types[g.signature.inputs[0].type]


def new_optional(g: Builder, *, full: bool) -> Ref:
    dtype = _item_dtype(g)
    tensors = tuple(Tensor.of(contents(g, dtype, g.shape(0, 3))) for _ in range(g.integer(1, 2)))
    listed = g.chance(0.3)
    declared = OptionalType(SequenceType(TensorType(dtype)) if listed else TensorType(dtype, tensors[0].shape))
    return g.fed(Maybe((TensorSequence(tensors, dtype) if listed else tensors[0]) if full else None, declared))


@generator("Optional")
def optional(g: Builder) -> None:
    if not g.nodes and g.chance(0.3):
        element = TensorType(_item_dtype(g), g.shape(0, 3))
        g.emit(type=SequenceType(element) if g.chance(0.3) else element)
    else:
        g.emit(sequence(g) if g.chance(0.3) else g.operand())


@generator("OptionalHasElement", "OptionalGetElement")
def optional_element(g: Builder) -> None:
    asks = g.op == "OptionalHasElement"
    earlier = [ref for ref in g.refs if isinstance(ref.value, Maybe) and (asks or ref.value.item is not None)]
    if earlier:
        g.emit(earlier[-1])
    elif g.version >= 18 and g.chance(0.3):
        g.emit(None if asks and g.chance(0.3) else sequence(g) if g.chance(0.3) else g.operand())
    elif g.nodes and g.room > 1:
        g.emit(g.add("Optional", g.operand(among=g.signature_of("Optional").dtypes["V"])))
    else:
        g.emit(new_optional(g, full=not (asks and g.chance())))


@generator("Identity")
def identity(g: Builder) -> None:
    if g.version < 14 or not g.chance(0.2):
        g.emit(g.operand())
        return
    x = new_optional(g, full=not g.chance()) if g.version >= 16 and g.chance() else sequence(g)
    if not _takes(g, x):
        raise DoesNotFit(f"Identity takes no {type_of(x.value)}")
    g.emit(x)

"""What shape rules share. They serve concrete and symbolic dims alike, and refuse only what is provably invalid."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import InvalidModel, Undefined, UnknownShape, require
from ..ir.dims import Dim, Shape, at_most, broadcast_dims, fresh, is_fresh
from ..ir.graph import TensorType
from ..numerics.tensor import Tensor

_LONGEST_LIST = 4096


def same_shape(x: TensorType, *_: object) -> Shape:
    return x.shape


def broadcast(*operands: TensorType | None) -> Shape:
    return broadcast_shapes(*(operand.shape for operand in operands if operand is not None))


def common_shape(first: TensorType, *others: TensorType) -> Shape:
    """Of Max, Min, Sum and Mean, which broadcast only from opset 8 on."""
    for other in others:
        check_shape(other, first.shape, "each operand")
    return first.shape


def broadcast_shapes(*shapes: Shape) -> Shape:
    if all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    rank = max(map(len, shapes))
    try:
        return tuple(broadcast_dims(*dims) for dims in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes)))
    except InvalidModel:
        raise InvalidModel(f"shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast") from None


def check_broadcasts_to(shape: Shape, target: Shape, what: str) -> None:
    """For an operand that may stretch to `target` but not enlarge it."""
    pairs = zip(reversed(shape), reversed(target))
    if len(shape) > len(target) or any(differ(dim, 1) and differ(dim, goal) for dim, goal in pairs):
        raise InvalidModel(f"{what} has shape {list(shape)}, which does not broadcast to {list(target)}")


def differ(a: Dim, b: Dim) -> bool:
    """Whether two dims are unequal under every binding."""
    return a != b and (at_most(a + 1, b) or at_most(b + 1, a))


def agree(a: Dim, b: Dim, what: str) -> Dim:
    """The plainer of two dims that a valid model makes equal."""
    if a == b:
        return a
    if differ(a, b):
        raise InvalidModel(f"{what}: {a} does not match {b}")
    return min(a, b, key=lambda dim: (not isinstance(dim, int), is_fresh(dim), len(str(dim))))


def check_shape(x: TensorType | None, expected: Sequence[Dim], what: str) -> None:
    if x is None or x.dims is None:
        return
    if len(x.dims) != len(expected) or any(map(differ, x.dims, expected)):
        raise InvalidModel(f"{what} has shape {list(x.dims)}, but {list(expected)} is needed")


def check_rank(x: TensorType, allowed: Iterable[int], what: str) -> None:
    if x.rank not in (allowed := tuple(allowed)):
        raise InvalidModel(f"{what} has rank {x.rank}, but needs rank {' or '.join(map(str, allowed))}")


def check_flags(**flags: int | None) -> None:
    for name, flag in flags.items():
        require(flag in (None, 0, 1), f"{name} is {flag}, but must be 0 or 1")


def divide_exactly(whole: Dim, parts: Dim, what: str) -> Dim:
    if parts == 0 or (isinstance(remainder := whole % parts, int) and remainder):
        raise InvalidModel(f"{what}: {whole} is not a multiple of {parts}")
    return whole // parts


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidModel(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normal_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    result = tuple(normal_axis(axis, rank) for axis in axes)
    require(len(set(result)) == len(result), f"axes {list(result)} name one axis twice")
    return result


def entries(operand: TensorType | Sequence[int], *, signed: bool = True) -> list[Dim]:
    """The integers of an attribute or an input, with a fresh name for each that is known only at run time."""
    if not isinstance(operand, TensorType):
        return list(operand)
    if (content := operand.content) is not None:
        return content.ravel().tolist()
    count = 1
    for dim in operand.shape:
        if not isinstance(dim, int):
            raise UnknownShape("the length of an operand that sets the rank is known only at run time")
        count *= dim
    if count > _LONGEST_LIST:
        raise UnknownShape(f"an operand lists {count} numbers that are known only at run time")
    return [fresh(signed=signed) for _ in range(count)]


def fixed_entries(operand: TensorType | Sequence[int]) -> list[int] | None:
    """The integers of an attribute or an input, or None unless they are all plain numbers."""
    if isinstance(operand, TensorType) and operand.content is None:
        return [] if operand.dims is not None and 0 in operand.dims else None
    found = entries(operand)
    numbers = [entry for entry in found if isinstance(entry, int)]
    return numbers if len(numbers) == len(found) else None


def unknown_dims(rank: int) -> Shape:
    return tuple(fresh() for _ in range(rank))


def with_dim(shape: Shape, axis: int, dim: Dim) -> Shape:
    return (*shape[:axis], dim, *shape[axis + 1 :])


def ints(operand: Tensor | Sequence[int]) -> list[Any]:
    """In a kernel: the integers of an attribute or an input."""
    return operand.exactly().ravel().tolist() if isinstance(operand, Tensor) else list(operand)


def check_single(x: TensorType | None, what: str) -> None:
    """For a scalar operand. Exporters also write these as vectors of one element."""
    if x is not None and x.dims is not None and (x.rank > 1 or any(differ(dim, 1) for dim in x.dims)):
        raise InvalidModel(f"{what} has shape {list(x.dims)}, but must hold one element")


def check_forward(axes: Iterable[int], version: int) -> None:
    """In a kernel. Negative axes came with opset 11; older models use them anyway, so shape rules let them pass."""
    if version < 11 and any(axis < 0 for axis in axes):
        raise Undefined("a negative axis has no meaning before opset 11")

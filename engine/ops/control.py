"""If, Loop and Scan. A graph attribute arrives as a function: of types in a shape rule, of values in a kernel."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..errors import InvalidModel, Undefined, require
from ..facts import note
from ..inference.joins import UNKNOWN, join, renewed
from ..inference.rules import agree, check_forward, check_shape, check_single, differ, entries, normal_axis
from ..ir.dims import Dim, fresh, maximum
from ..ir.dtypes import BOOL, INT64
from ..ir.graph import TensorType, ValueType
from ..limits import check_size
from ..numerics.tensor import Maps, Maybe, Tensor, Value, stack
from ..registry import operator

Body: TypeAlias = Callable[..., list[Any]]


def _truth(condition: ValueType, what: str) -> bool | None:
    """Checks a condition, and gives its value if that is known."""
    if not isinstance(condition, TensorType) or condition.dtype not in (None, BOOL):
        raise InvalidModel(f"{what} is a {condition}, but must be a boolean tensor")
    require(
        not any(differ(dim, 1) for dim in condition.dims or ()), f"{what} is a {condition}, but must be one element"
    )
    value = None if condition.content is None else entries(condition)[0]
    return bool(value) if isinstance(value, int) else None


def if_types(cond: TensorType, *, then_branch: Body, else_branch: Body, output_count: int, version: int) -> list[Any]:
    taken = _truth(cond, "cond")
    results: dict[bool, list[ValueType]] = {}
    outlines = []
    for side, branch in ((True, then_branch), (False, else_branch)):
        try:
            outlines.append(results.setdefault(side, branch()))
        except InvalidModel:
            if taken == side or not (side or results):
                raise
            # The condition may be there to keep these very shapes from the branch. It must hold up without them.
            outlines.append(branch(blind=True))
        require(len(outlines[-1]) == output_count, f"a branch has {len(outlines[-1])} outputs, not {output_count}")
    joined = list(map(join, *outlines))
    for first, second in zip(*outlines):
        require(type(first) is type(second) or UNKNOWN in (first, second), f"the branches give {first} and {second}")
        if version < 11 and first.dims is not None:
            check_shape(second, first.dims, "before opset 11, an output of the else branch")
    return results[taken] if taken is not None else joined if len(results) == 2 else results.popitem()[1]


@operator("If", if_types)
def if_(cond: Tensor, *, then_branch: Body, else_branch: Body) -> list[Value]:
    return (then_branch if cond.exactly().item() else else_branch)()


def _invariant(step: Body, initial: Sequence[ValueType]) -> tuple[list[ValueType], list[Any]]:
    """Types that hold for carried values on every pass, and all that `step` gives for them. It gives them first."""
    varying: set[Dim] = set()

    def widened(old: Dim, new: Dim) -> Dim:
        if old != new and old not in varying:
            varying.add(old := fresh())
        return old

    carried = [join(each, each) for each in initial]
    while True:
        results = step(*carried)
        require(len(results) >= len(carried), f"the body gives too few outputs for {len(carried)} carried values")
        wider = [join(old, new, widened) for old, new in zip(carried, results)]
        if wider == carried:
            return [renewed(each) for each in carried], results
        carried = wider


def _stacked_type(element: ValueType, length: Dim, axis: int = 0) -> TensorType:
    if not isinstance(element, TensorType):
        raise InvalidModel(f"a scan output is a {element}, but must be a tensor")
    if element.dims is None:
        return TensorType(element.dtype)
    axis = normal_axis(axis, element.rank + 1)
    return TensorType(element.dtype, (*element.dims[:axis], length, *element.dims[axis:]))


def _add_row(rows: list[Sequence[Tensor]], row: Sequence[Tensor]) -> None:
    rows.append(row)
    for item in row:
        check_size("a scan output", item.size * len(rows))


def _stacked(rows: Sequence[Sequence[Tensor]], column: int, axis: int = 0) -> Tensor:
    if not rows:
        raise Undefined("without an iteration, the shape of a scan output is open")
    items = [row[column] for row in rows]
    require(len({item.shape for item in items}) == 1, "a scan output changes its shape between iterations")
    return stack(items, axis)


def loop_types(
    trips: TensorType | None = None,
    cond: TensorType | None = None,
    *initial: ValueType,
    body: Body,
    output_count: int,
) -> list[ValueType]:
    require(trips or cond, "with neither a trip count nor a condition, the loop never ends")
    check_single(trips, "M")
    starts = cond is None or _truth(cond, "cond")
    flag = TensorType(BOOL, () if cond is None else cond.dims)

    def step(*carried: ValueType, flag: TensorType = flag) -> list[Any]:
        results = body(TensorType(INT64, ()), flag, *carried)
        require(len(results) == output_count + 1, f"the body has {len(results)} outputs, not {output_count + 1}")
        return [*results[1:], _truth(results[0], "the body's condition")]

    require(output_count >= len(initial), f"{len(initial)} carried values, but only {output_count} outputs")
    carried, (*results, continues) = _invariant(step, initial)
    scanned = results[len(initial) :]
    length: Dim = fresh()
    if scanned and trips is not None and trips.content is not None and starts:
        # Exporters write a for loop with a condition that is true at first and passed on unchanged.
        true = TensorType(BOOL, (), Tensor(True, BOOL).value)
        if cond is None or continues or step(*carried, flag=true)[-1]:
            length = maximum(entries(trips)[0], 0)
    return [*carried, *(_stacked_type(each, length) for each in scanned)]


@operator("Loop", loop_types)
def loop(
    trips: Tensor | None = None, cond: Tensor | None = None, *initial: Value, body: Body, output_count: int
) -> list[Value]:
    flag, carried, rows = cond or Tensor(True, BOOL), list(initial), list[Sequence[Tensor]]()
    for iteration in itertools.count() if trips is None else range(trips.exactly().item()):
        if cond is not None and not flag.exactly().item():
            break
        flag, *results = body(Tensor(iteration, INT64), flag, *carried)
        require(flag.size == 1, "the body's condition must be one element")
        carried = [_wrapped_like(old, new) for old, new in zip(carried, results)]
        _add_row(rows, results[len(carried) :])
    return [*carried, *(_stacked(rows, column) for column in range(output_count - len(carried)))]


def _wrapped_like(old: Value, new: Value) -> Value:
    """A body may take an optional and hand on what it holds."""
    return Maybe(new, old.type) if isinstance(old, Maybe) and not isinstance(new, Maybe | Maps) else new


def _per_operand(attributes: dict[str, Any], side: str, count: int) -> list[tuple[int, int]]:
    """The axis and the direction of each scan input or output."""
    given = (attributes[f"scan_{side}_{name}"] for name in ("axes", "directions"))
    axes, directions = ((0,) * count if values is None else values for values in given)
    require(len(axes) == len(directions) == count, f"each of the {count} scan {side}s needs one axis and one direction")
    require(set(directions) <= {0, 1}, f"directions {list(directions)} must be 0 or 1")
    return list(zip(axes, directions))


def scan_types(
    *inputs: TensorType, body: Body, num_scan_inputs: int, output_count: int, **attributes: Any
) -> list[ValueType]:
    require(0 < num_scan_inputs <= len(inputs), f"num_scan_inputs is {num_scan_inputs}, with {len(inputs)} inputs")
    states, elements, lengths = inputs[:-num_scan_inputs], [], []
    for x, (axis, _) in zip(inputs[len(states) :], _per_operand(attributes, "input", num_scan_inputs)):
        if x.dims is None:
            elements.append(TensorType(x.dtype))
            continue
        axis = normal_axis(axis, x.rank)
        lengths.append(x.dims[axis])
        elements.append(TensorType(x.dtype, x.dims[:axis] + x.dims[axis + 1 :]))
    length = lengths[0] if lengths else fresh()
    for other in lengths:
        length = agree(length, other, "the lengths of the scan inputs")
    finals: list[ValueType] = [TensorType(state.dtype, state.dims) for state in states]
    results = body(*finals, *elements)
    require(len(results) == output_count >= len(states), f"the body has {len(results)} outputs, not {output_count}")
    for state, result in zip(states, results):
        join(state, result)
        if state.dims is not None:
            check_shape(result, state.dims, "a state after one iteration")
    scanned = zip(results[len(states) :], _per_operand(attributes, "output", output_count - len(states)))
    return [*finals, *(_stacked_type(each, length, axis) for each, (axis, _) in scanned)]


@operator("Scan", scan_types, since=9)
def scan(
    *inputs: Tensor, body: Body, num_scan_inputs: int, output_count: int, version: int, **attributes: Any
) -> list[Tensor]:
    states, rows = list(inputs[:-num_scan_inputs]), list[Sequence[Tensor]]()
    reads = _per_operand(attributes, "input", num_scan_inputs)
    writes = _per_operand(attributes, "output", output_count - len(states))
    check_forward([axis for axis, _ in reads + writes], version)
    sources = list(zip(inputs[len(states) :], reads))
    for at in range(sources[0][0].shape[reads[0][0]]):
        elements = (x[(slice(None),) * (axis % x.rank) + (~at if back else at, ...)] for x, (axis, back) in sources)
        results = body(*states, *elements)
        require(all(old.shape == new.shape for old, new in zip(states, results)), "a state changes its shape")
        states = results[: len(states)]
        _add_row(rows, results[len(states) :])
    columns = enumerate(writes)
    return [*states, *(_stacked(rows[::-1] if back else rows, column, axis) for column, (axis, back) in columns)]


note("If Loop", data_input=1)

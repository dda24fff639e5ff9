"""If, Loop, Scan and SequenceMap.

Bodies keep to a few plain operators. What is under test is the flow of values in and out of them, and a fault of some
other operator would hide there from the reducer.
"""

from dataclasses import replace

import numpy as np

from ...engine.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from ...engine.ir.graph import Graph, TensorType, element_type
from ...engine.numerics.tensor import Tensor, TensorSequence, Value
from ..builder import Ref
from ..contents import contents
from ..nodes import Builder, generator
from .sequences import items_of, new_sequence, sequence

_ARITHMETIC = (FLOAT32, INT64, INT32, FLOAT64, FLOAT16)


def _operand(g: Builder, least_rank: int = 0) -> Ref:
    return g.operand(least_rank, 3, "moderate", parameter="V")


def _changed(g: Builder, x: Ref, *, captured: bool = True) -> Ref:
    """A value of x's type, computed from it and from a constant or, if `captured`, any other value in scope."""
    if x.dtype not in _ARITHMETIC or not g.chance(0.85):
        return x
    others = g.existing(lambda ref: captured and ref.dtype == x.dtype and ref.shape in ((), x.shape), "moderate")
    other = g.choice(others) if others and g.chance(0.7) else g.fresh(x.dtype, (), "nonzero")
    return g.add(g.choice(("Add", "Sub", "Mul")), x, other)


def _flag(g: Builder, value: bool) -> Ref:
    return g.given(np.full((1,) if g.chance(0.2) else (), value))


@generator("If")
def if_(g: Builder) -> None:
    first = _operand(g)
    pairs = [(first, g.tensor(first.dtype, g.shape(0, 3) if g.version >= 11 and g.chance(0.3) else first.shape))]
    # An output of a graph must declare its rank, so both branches give the same one.
    pairs = [pair if pair[0].rank == pair[1].rank else (first, first) for pair in pairs]
    if g.chance(0.3):
        pairs.append((g.fresh(g.dtype_among(_ARITHMETIC), g.shape(0, 2), "moderate"),) * 2)
    wraps = [op for op, since in (("SequenceConstruct", 13), ("Optional", 16)) if g.version >= since]
    wrap = g.choice(wraps) if wraps and first.dtype in _ARITHMETIC and g.chance(0.2) else None
    static = g.chance(0.3)

    def branch(side: int) -> Graph:
        def build(inner: Builder) -> list[Ref]:
            results = [_changed(inner, pair[side]) for pair in pairs]
            return [inner.add(wrap, results[0]), *results[1:]] if wrap else results

        return g.subgraph([], build, static=static)

    conditions = g.existing(lambda ref: ref.dtype == BOOL and ref.tensor.size == 1)
    cond = conditions[0] if conditions else _flag(g, not g.chance())
    g.emit(cond, then_branch=branch(0), else_branch=branch(1), outputs=len(pairs))


@generator("Loop")
def loop(g: Builder) -> None:
    first = _operand(g)
    carried = [first, *([g.tensor(first.dtype, first.shape, "moderate")] if g.chance(0.3) else [])]
    grows = g.version >= 11 and first.rank and first.dtype in _ARITHMETIC and g.chance(0.2)
    collects = g.version >= 13 and first.dtype in _ARITHMETIC and g.chance(0.2)
    if collects:
        carried.append(new_sequence(g, first.dtype, [first.shape] * g.integer(0, 1)))
    if g.version >= 11 and not collects and not grows and g.chance(0.1):
        carried = []
    scans = g.integer(0 if carried else 1, 2)
    counted, guarded = g.choice(((True, True), (True, True), (True, False), (False, True)))
    # Both must be listed, and a last input is seldom written as an empty name.
    guarded = guarded or not carried
    stop = g.integer(0, 3) if not counted or g.chance(0.4) else None

    def build(inner: Builder, iteration: Ref, flag: Ref, *values: Ref) -> list[Ref]:
        tensors = [ref for ref in values if isinstance(ref.value, Tensor)]
        results = [_changed(inner, ref, captured=not grows) for ref in inner.permutation(tensors)]
        if grows:
            results[0] = inner.add("Concat", results[0], first, axis=inner.axis(first.rank))
        if collects:
            results.append(inner.add("SequenceInsert", values[-1], tensors[0]))
        steady = [iteration, first, *([] if grows else tensors)]
        scanned = [_changed(inner, inner.choice(steady), captured=not grows) for _ in range(scans)]
        return [flag if stop is None else inner.add("Less", iteration, inner.given(stop)), *results, *scanned]

    first_pass: list[Value] = [Tensor(0, INT64), Tensor(True, BOOL), *(ref.value for ref in carried)]
    body = g.subgraph(first_pass, build, static=not grows and g.chance(0.3))
    # Without an iteration, the shape of a scan output is open.
    trips = g.setting(g.choice((1, 2, 3, 5, *([] if scans else [0, -1])))) if counted else None
    cond = g.setting(np.array(bool(scans) or not g.chance(0.15))) if guarded else None
    g.emit(trips, cond, *carried, body=body, outputs=len(carried) + scans)


def _listed(g: Builder, values: list[int]) -> list[int] | None:
    return values if any(values) or (values and g.chance(0.3)) else None


@generator("Scan")
def scan(g: Builder) -> None:
    first = _operand(g, 1)
    axis = g.integer(0, first.rank - 1)
    length, element = first.shape[axis], first.shape[:axis] + first.shape[axis + 1 :]
    sources, axes = [first], [axis]
    if g.chance(0.4):
        axes.append(g.integer(0, len(element)))
        sources.append(g.tensor(first.dtype, (*element[: axes[1]], length, *element[axes[1] :]), "moderate"))
    states = [g.tensor(first.dtype, element, "moderate") for _ in range(g.integer(0 if length else 1, 2))]
    scans = g.integer(0 if states else 1, 2) if length else 0

    def build(inner: Builder, *refs: Ref) -> list[Ref]:
        results = [_changed(inner, inner.choice(refs[::-1])) for _ in range(scans)]
        sums = first.dtype in _ARITHMETIC
        return [*(inner.add("Add", ref, refs[-1]) if sums else refs[-1] for ref in refs[: len(states)]), *results]

    def spelled(axes: list[int]) -> list[int] | None:
        return _listed(g, [g.spelled(each, first.rank) if g.version >= 11 else each for each in axes])

    slices = [Tensor.of(contents(g, first.dtype, element, "moderate")) for _ in sources]
    g.emit(
        *states,
        *sources,
        body=g.subgraph([*(state.value for state in states), *slices], build, static=g.chance(0.3)),
        num_scan_inputs=len(sources),
        scan_input_axes=spelled(axes),
        scan_input_directions=_listed(g, [g.integer(0, 1) for _ in sources]),
        scan_output_axes=spelled([g.integer(0, len(element)) for _ in range(scans)]),
        scan_output_directions=_listed(g, [g.integer(0, 1) for _ in range(scans)]),
        outputs=len(states) + scans,
    )


@generator("SequenceMap")
def sequence_map(g: Builder) -> None:
    inputs = [sequence(g, need="moderate")]
    assert isinstance(inputs[0].value, TensorSequence)
    dtype, shapes = inputs[0].value.dtype, [item.shape for item in items_of(inputs[0])]
    for _ in range(g.integer(0, 2)):
        inputs.append(new_sequence(g, dtype, shapes, "moderate") if g.chance() else g.fresh(dtype, (), "moderate"))
    sample = Tensor.of(contents(g, dtype, shapes[0] if shapes else (), "moderate"))
    count = g.integer(1, 2)

    def build(inner: Builder, *refs: Ref) -> list[Ref]:
        def result() -> Ref:
            if dtype in _ARITHMETIC and inner.chance(0.7):
                return inner.add(inner.choice(("Add", "Sub", "Mul")), refs[0], inner.choice(refs[::-1]))
            return inner.add("Shape", refs[0]) if inner.chance(0.3) else inner.choice(refs)

        return [result() for _ in range(count)]

    first_pass = [ref.value if isinstance(ref.value, Tensor) else sample for ref in inputs]
    body = g.subgraph(first_pass, build, static=False)
    # The items may differ in rank.
    ranked = len({len(shape) for shape in shapes}) == 1
    g.emit(*inputs, body=body if ranked else _without_ranks(body), outputs=count)


def _without_ranks(graph: Graph) -> Graph:
    sides = (graph.inputs, graph.outputs)
    inputs, outputs = ({name: TensorType(element_type(each).dtype) for name, each in side.items()} for side in sides)
    return replace(graph, inputs=inputs, outputs=outputs)

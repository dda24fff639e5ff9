"""Edits that take away steps, nodes, inputs, outputs and attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count
from typing import Any

import numpy as np

from ....engine.example import Example
from ....engine.ir import graph as ir
from ....engine.ir.graph import Graph, Node, Spelling, StoredTensor, TensorType
from ....engine.numerics.tensor import Tensor, Value
from ....engine.registry import resolve
from ....generators.patterns.deviations import COMMUTATIVE
from ...baseline.features import has_odd_names
from ...judging.verdicts import Judgement
from .candidates import Candidate, Candidates, fed, with_graph, with_leaves, with_node, with_outputs

_LONGEST_BY_ITEM = 16
_LARGEST_BISECTED = 2**12


def fewer_steps(example: Example, failure: Judgement) -> Candidates:
    if len(example.steps) > 1:
        yield Candidate(example.model, [example.steps[failure.step]])
        middle = len(example.steps) // 2
        yield from (Candidate(example.model, half) for half in (example.steps[:middle], example.steps[middle:]))
        for at in range(len(example.steps)):
            yield Candidate(example.model, example.steps[:at] + example.steps[at + 1 :])


def alone(
    example: Example, nodes: Sequence[Node], values: Sequence[Mapping[str, Value]], steps: slice = slice(None)
) -> Candidate:
    """Returns some nodes as a model of their own, fed with `values`, one table per step. Constants stay so."""
    graph = example.model.graph
    reads = dict.fromkeys(name for node in nodes for name in node.reads)
    others = {name: each.op for each in graph.nodes if each not in nodes for name in each.outputs if name in reads}
    candidate = Candidate(with_graph(example, nodes=tuple(nodes)).model, example.steps[steps])
    candidate = fed(candidate, [name for name, op in others.items() if op != "Constant"], values)
    candidate = _frozen(candidate, [name for name, op in others.items() if op == "Constant"], values[0])
    return with_outputs(candidate, (n for node in nodes for n in node.outputs if n not in reads or n in graph.outputs))


def _frozen(candidate: Candidate, names: Sequence[str], values: Mapping[str, Value]) -> Candidate:
    """Turns the named tensors into initializers."""
    arrays = {name: value.plain() for name in names if isinstance(value := values[name], Tensor)}
    return with_graph(candidate, initializers={**candidate.model.graph.initializers, **arrays})


def without(example: Example, nodes: Sequence[Node], *, constant: bool = False) -> Candidate:
    """Removes nodes. Their results become inputs or initializers, and what only they read becomes an output."""
    graph = example.model.graph
    kept = tuple(node for node in graph.nodes if node not in nodes)
    results = [name for node in nodes for name in node.outputs if name]
    read = {name for node in kept for name in node.reads}
    orphans = [name for node in nodes for name in node.reads if name not in read]
    candidate = with_outputs(with_graph(example, nodes=kept), [*graph.outputs, *orphans])
    return _frozen(candidate, results, example.values[0]) if constant else fed(candidate, results, example.values)


def with_probe(example: Example) -> Candidates:
    """Yields the model cut at each value that one node hands another, with a last node that shows its shape.

    Identity passes on a wrong result. Concat only fits if the runtime has inferred the right shape.
    """
    nodes = example.model.graph.nodes
    read = {name for node in nodes for name in node.reads}
    for name in (name for node in nodes for name in node.outputs if name in read):
        result, twin = f"{name}_probed", f"{name}_twin"
        for probe in (Node("Identity", (name,), (result,)), Node("Concat", (name, twin), (result,), {"axis": 0})):
            candidate = with_outputs(with_graph(example, nodes=(*nodes, probe)), [result])
            yield fed(candidate, [twin], [{twin: step[name]} for step in example.values])


def fewer_nodes(example: Example, failure: Judgement) -> Candidates:
    graph = example.model.graph
    if len(graph.outputs) > 1:
        for name in sorted(graph.outputs, key=lambda name: name != failure.output):
            yield with_outputs(example, [name])
        for name in graph.outputs:
            yield with_outputs(example, [other for other in graph.outputs if other != name])
    if example.undefined:
        return
    # Halves, then quarters and so on, so that a large model shrinks in few runs.
    size = len(graph.nodes) // 2
    while size:
        for start in range(0, len(graph.nodes), size):
            yield without(example, graph.nodes[start : start + size])
            yield without(example, graph.nodes[start : start + size], constant=True)
        size //= 2
    for node in graph.nodes if len(graph.nodes) > 1 else ():
        for name in filter(None, dict.fromkeys(node.inputs)):
            yield _bypassed(example, node, name)


def _bypassed(example: Example, skipped: Node, source: str) -> Candidate:
    def rerouted(name: str) -> str:
        return source if name == skipped.outputs[0] else name

    graph = example.model.graph
    nodes = tuple(
        replace(node, inputs=tuple(map(rerouted, node.inputs))) for node in graph.nodes if node is not skipped
    )
    return with_outputs(with_graph(example, nodes=nodes), map(rerouted, graph.outputs))


def plainer_operators(example: Example, _: Judgement) -> Candidates:
    """Yields the model with a node as Identity. A failure that survives this is not about that operator."""
    for node in example.model.graph.nodes:
        result = next(filter(None, node.outputs))
        if node.op == "Constant" and len(example.model.graph.nodes) == 1:
            candidate = with_node(example, node, Node("Identity", (f"{result}_value",), (result,)))
            yield _frozen(candidate, [f"{result}_value"], {f"{result}_value": example.values[0][result]})
        if node.op != "Identity" and not example.undefined:
            for name in filter(None, dict.fromkeys(node.inputs)):
                yield with_node(example, node, Node("Identity", (name,), (result,)))


def plainer_operands(example: Example, _: Judgement) -> Candidates:
    """Yields the model with static dims, with inputs in place of constants, and with no value read twice."""
    graph = example.model.graph
    fixed = {name: feed for name, feed in example.steps[0].items() if isinstance(graph.inputs[name], TensorType)}
    static = {**graph.inputs, **{name: TensorType(feed.dtype, feed.shape) for name, feed in fixed.items()}}
    if static != graph.inputs:
        yield with_graph(example, inputs=static)
    if len(graph.initializers) > 1:
        yield fed(example, graph.initializers, example.values)
    for name in graph.initializers:
        yield fed(example, [name], example.values)
    seen = set()
    for node in graph.nodes:
        for at, name in enumerate(node.inputs):
            if name and name in seen and name in example.values[0]:
                copy = f"{name}_{len(graph.inputs) + len(graph.initializers)}"
                values = [{copy: step[name]} for step in example.values]
                candidate = with_node(
                    example, node, replace(node, inputs=(*node.inputs[:at], copy, *node.inputs[at + 1 :]))
                )
                yield fed(candidate, [copy], values)
                yield _frozen(candidate, [copy], values[0])
            seen.add(name)


def led_by_leaves(example: Example) -> list[Node]:
    """Returns the commutative nodes that take an input or a constant first, and another node's result second."""
    results = {name for node in example.model.graph.nodes if node.op != "Constant" for name in node.outputs}
    pairs = (node for node in example.model.graph.nodes if node.op in COMMUTATIVE and len(node.inputs) == 2)
    return [node for node in pairs if node.inputs[0] not in results and node.inputs[1] in results]


def results_first(example: Example, _: Judgement) -> Candidates:
    """Puts computed operands first, so that a pattern has one spelling however it was drawn."""
    for node in led_by_leaves(example):
        yield with_node(example, node, replace(node, inputs=node.inputs[::-1]))


def _trimmed(names: Sequence[str]) -> tuple[str, ...]:
    return _trimmed(names[:-1]) if names and not names[-1] else tuple(names)


def fewer_options(example: Example, _: Judgement) -> Candidates:
    """Drops attributes and optional inputs and outputs: singly, then in the groups that need each other."""
    for node in example.model.graph.nodes:
        yield with_node(example, node, replace(node, inputs=_trimmed(node.inputs), outputs=_trimmed(node.outputs)))
        options: list[tuple[str, Any]] = [("attribute", name) for name in node.attributes]
        options += [("input", at) for at, name in enumerate(node.inputs) if name and at]
        options += [("output", at) for at, name in enumerate(node.outputs) if name and len(node.outputs) > 1]
        for size in (1, 2, 3, 4) if len(options) <= 9 else (1, 2, 3) if len(options) <= 16 else (1,):
            for dropped in combinations(options, size):
                yield with_node(example, node, _dropping(node, dropped))
        for kept in range(1, len(node.inputs) if len(node.outputs) > 1 else 0):
            yield with_node(example, node, replace(node, inputs=_trimmed(node.inputs[:kept]), outputs=node.outputs[:1]))
        for at in range(len(node.inputs) if len(node.inputs) > 1 else 0):
            yield with_node(example, node, replace(node, inputs=node.inputs[:at] + node.inputs[at + 1 :]))


def _dropping(node: Node, dropped: Sequence[tuple[str, Any]]) -> Node:
    return replace(
        node,
        attributes={name: value for name, value in node.attributes.items() if ("attribute", name) not in dropped},
        inputs=_trimmed(["" if ("input", at) in dropped else name for at, name in enumerate(node.inputs)]),
        outputs=_trimmed(["" if ("output", at) in dropped else name for at, name in enumerate(node.outputs)]),
    )


def _smaller_sizes(size: int) -> list[int]:
    """Steps of one would never end from a billion, so a large number goes to the limits of types or to a power of 2."""
    if size <= _LARGEST_BISECTED:
        return [*(size - (size >> bits) for bits in range(1, size.bit_length())), size - 2] if size > 3 else []
    power = 2 ** (size.bit_length() - 1)
    return [each for each in (17, 2**24 + 1, 2**31, 2**53 + 1, size >> 8, size // 2, power, power + 1) if each < size]


def simpler_numbers(number: float) -> list[float]:
    """Gives simpler numbers. None is negative unless the number is, as a new sign could show another bug."""
    sign = -1 if number < 0 else 1
    if not np.isfinite(number):
        return list(dict.fromkeys([1, 0, sign, np.inf]))
    nearer = [sign * size for size in _smaller_sizes(int(abs(number)))]
    rounder = [round(number), round(number, 1), float(f"{number:.1g}")] if isinstance(number, float) else []
    plain = [1, 0, 2, sign, 3, 2 * sign, abs(number)]
    return [each for each in dict.fromkeys([*plain, *rounder, *nearer]) if each != number]


def simpler_attributes(example: Example, _: Judgement) -> Candidates:
    for node in example.model.graph.nodes:
        for name, value in node.attributes.items():
            for simpler in _simpler_attribute(value) if name not in ("to", "dtype") else ():
                yield with_node(example, node, replace(node, attributes={**node.attributes, name: simpler}))


def _simpler_attribute(value: Any) -> list[Any]:
    if isinstance(value, int):
        return list(map(int, simpler_numbers(value)))
    if isinstance(value, float):
        return [float(np.float32(number)) for number in simpler_numbers(value)]
    if isinstance(value, np.ndarray | StoredTensor):
        flat = np.asarray(value).ravel()
        halves = [flat[: flat.size // 2], flat[flat.size // 2 :]] if flat.size > 1 else []
        return [*halves, flat, *([np.ones(np.shape(value), flat.dtype)] if flat.dtype != object else [])]
    if isinstance(value, tuple) and len(value) > _LONGEST_BY_ITEM:
        return [] if isinstance(value[0], str) else _simpler_list(value)
    if isinstance(value, tuple):
        return [(*value[:at], new, *value[at + 1 :]) for at, old in enumerate(value) for new in _simpler_attribute(old)]
    return []


def _simpler_list(numbers: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """Simplifies a list by halves and quarters, since each try costs as much as the list is long."""
    kind, size = type(numbers[0]), len(numbers)
    spans = [range(size * at // parts, size * (at + 1) // parts) for parts in (1, 2, 4) for at in range(parts)]
    filled = [
        tuple(kind(new) if at in span else old for at, old in enumerate(numbers)) for new in (1, 0) for span in spans
    ]
    return [*filled, tuple(kind(np.round(each)) for each in numbers)]


def with_constants(example: Example, names: Sequence[str]) -> Candidate:
    """Turns these inputs into initializers, which hold the values of the first step."""
    inputs = {name: each for name, each in example.model.graph.inputs.items() if name not in names}
    return _frozen(with_graph(example, inputs=inputs), names, example.values[0])


def mirrored(example: Example) -> Candidates:
    """Yields the same operation with the roles of its operands exchanged, or with other signs."""
    for node in example.model.graph.nodes:
        if len(node.inputs) == 2 and all(node.inputs):
            yield with_node(example, node, replace(node, inputs=node.inputs[::-1]))
    yield with_leaves(example, lambda _, array: -array if array.dtype.kind in "if" else array)


def other_outputs(example: Example) -> Candidates:
    """Yields the model with another of the last node's outputs as its only one."""
    node = example.model.graph.nodes[-1]
    declared, stem = resolve(node, example.model)[1].outputs, next(filter(None, node.outputs))
    for at in range(len(declared) if len(declared) > 1 else 0):
        named = [(node.outputs[place : place + 1] or ("",))[0] or f"{stem}_{place}" for place in range(len(declared))]
        needed = [name if place == at or not declared[place].optional else "" for place, name in enumerate(named)]
        added = [name if name in node.outputs or place == at else "" for place, name in enumerate(named)]
        for outputs in dict.fromkeys(map(_trimmed, (needed, added, named))):
            yield with_outputs(with_node(example, node, replace(node, outputs=outputs)), [named[at]])


def renamed(example: Example) -> Candidate:
    """Names the inputs x0, x1 … in the order of use, the constants c0 … and the results y0 …"""
    graph = example.model.graph
    used = dict.fromkeys(name for node in graph.nodes for name in (*node.inputs, *node.outputs) if name)
    kinds = {name: "x" if name in graph.inputs else "c" if name in graph.initializers else "y" for name in used}
    counters = {kind: count() for kind in "xcy"}
    names = {name: f"{kind}{next(counters[kind])}" for name, kind in kinds.items()}
    steps = [{new: feeds[name] for name, new in names.items() if name in feeds} for feeds in example.steps]
    return Candidate(replace(example.model, graph=ir.renamed(graph, names)), steps)


def plainest_nodes(example: Example, spelling: Spelling) -> Candidate:
    """Returns a model of two different nodes that any runtime has, in the example's opsets."""
    nodes, x = (Node("Neg", ("x0",), ("y0",)), Node("Identity", ("y0",), ("y1",))), np.ones(1, np.float32)
    graph = Graph(nodes, {"x0": TensorType(x.dtype, x.shape)}, {"y1": TensorType()})
    return Candidate(replace(example.model, graph=graph, spelling=spelling), [{"x0": x}])


def plainer_spelling(example: Example, _: Judgement) -> Candidates:
    for form in example.model.spelling:
        yield Candidate(replace(example.model, spelling=example.model.spelling & ~form), example.steps)
    if has_odd_names(example.model.graph) and not any(node.subgraphs for node in example.model.graph.nodes):
        yield renamed(example)

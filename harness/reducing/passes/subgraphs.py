"""Edits inside the bodies of If, Loop, Scan and SequenceMap."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from ....engine.example import Example
from ....engine.ir.dtypes import BOOL, INT64
from ....engine.ir.graph import Graph, Node, TensorType
from ....engine.numerics.tensor import Tensor
from ...judging.verdicts import Judgement
from .candidates import Candidate, Candidates, fed, with_node, with_outputs


def body_size(example: Example) -> int:
    """Returns the measure that these edits make smaller."""
    bodies = [graph for node in example.model.graph.nodes for graph in node.subgraphs]
    types = [each for graph in bodies for each in (*graph.inputs.values(), *graph.outputs.values())]
    nodes = sum(1 if node.op == "Identity" else 2 for graph in bodies for node in graph.nodes)
    return nodes + sum(1 + (each != TensorType()) for each in types)


def counting_loops(example: Example, _: Judgement) -> Candidates:
    """Yields a Loop that stops as before, but only gives its iteration numbers: all of them, or the last.

    A wrong number of passes shows through whatever the body computes, and would give a case for each such body.
    """
    for node in example.model.graph.nodes:
        if node.op != "Loop":
            continue
        body, result = node.attributes["body"], next(filter(None, node.outputs))
        controls, condition = list(body.inputs.items())[:2], next(iter(body.outputs.items()))
        start, before, after = (f"{result}_{role}" for role in ("start", "before", "after"))
        nodes = (*body.nodes, Node("Identity", (controls[0][0],), (after,)))
        for carried in ({}, {before: TensorType()}):
            counting = Graph(
                nodes, dict(controls) | carried, dict([condition, (after, TensorType())]), body.initializers
            )
            inputs = (*node.inputs[:2], *[start] * len(carried))
            candidate = with_node(example, node, Node("Loop", inputs, (result,), {"body": _pruned(counting)}))
            yield with_outputs(_fed_with(candidate, start, Tensor(1, INT64)), [result])


def guarded_loops(example: Example) -> Candidates:
    """Gives a Loop the condition that it lacks, which puts it in another mode."""
    for node in example.model.graph.nodes:
        if node.op == "Loop" and not any(node.inputs[1:2]):
            name = f"{next(filter(None, node.outputs))}_cond"
            guarded = replace(node, inputs=(node.inputs[0], name, *node.inputs[2:]))
            candidate = _fed_with(with_node(example, node, guarded), name, Tensor(True, BOOL))
            yield with_outputs(candidate, example.model.graph.outputs)


def _fed_with(candidate: Candidate, name: str, value: Tensor) -> Candidate:
    return fed(candidate, [name], [{name: value}] * len(candidate.steps))


def plainer_bodies(example: Example, _: Judgement) -> Candidates:
    for node in example.model.graph.nodes:
        for name, body in node.attributes.items():
            for plainer in _plainer(node, body) if isinstance(body, Graph) else ():
                yield with_node(example, node, replace(node, attributes={**node.attributes, name: _pruned(plainer)}))
        ends = product([None, *range(len(node.inputs))], [None, *range(len(node.outputs))])
        for source, result in ends if node.subgraphs else ():
            narrower = _narrower(node, source, result)
            candidate = with_node(example, node, narrower)
            yield candidate
            yield with_outputs(candidate, narrower.outputs)


def _plainer(node: Node, body: Graph) -> Iterator[Graph]:
    # Without declared types, the body follows when the operands change rank or dtype. Runtimes need a Loop's own.
    inputs, outputs = (
        {
            name: each if at < kept * (node.op == "Loop") else TensorType()
            for at, (name, each) in enumerate(side.items())
        }
        for side, kept in ((body.inputs, 2), (body.outputs, 1))
    )
    yield replace(body, inputs=inputs, outputs=outputs)
    for inner in body.nodes:
        if inner.op == "Identity" and inner.outputs[0] not in body.outputs:
            yield replace(body, nodes=_rewired(body.nodes, dict(zip(inner.outputs, inner.inputs))))
        for source in dict.fromkeys([*body.inputs, *inner.inputs]):
            copy = Node("Identity", (source,), inner.outputs[:1])
            yield replace(body, nodes=tuple(copy if each is inner else each for each in body.nodes))


def _rewired(nodes: tuple[Node, ...], sources: dict[str, str]) -> tuple[Node, ...]:
    return tuple(replace(each, inputs=tuple(sources.get(name, name) for name in each.inputs)) for each in nodes)


def _pruned(body: Graph) -> Graph:
    needed, nodes = set(body.outputs), []
    for node in reversed(body.nodes):
        if needed.intersection(node.outputs):
            nodes.append(node)
            needed.update(node.reads)
    constants = {name: each for name, each in body.initializers.items() if name in needed}
    return replace(body, nodes=tuple(reversed(nodes)), initializers=constants)


def _narrower(node: Node, source: int | None, result: int | None) -> Node:
    """Drops one input, one output or both. Counted from the end, a node's lists line up with its body's."""
    backward = {
        "input": None if source is None else len(node.inputs) - source,
        "output": None if result is None else len(node.outputs) - result,
    }

    def cut(items: Any, side: str) -> tuple[Any, ...]:
        return tuple(item for at, item in enumerate(items) if len(items) - at != backward[side])

    def narrowed(name: str, value: Any) -> Any:
        if isinstance(value, Graph):
            inputs = dict(cut(value.inputs.items(), "input"))
            spare = dict.fromkeys(value.inputs.keys() - inputs.keys(), next(reversed(inputs), ""))
            nodes = _rewired(value.nodes, spare)
            return _pruned(Graph(nodes, inputs, dict(cut(value.outputs.items(), "output")), value.initializers))
        if name == "num_scan_inputs":
            return len(cut(range(value), "input"))
        return cut(value, name.split("_")[1]) or None

    attributes = {name: new for name, old in node.attributes.items() if (new := narrowed(name, old)) is not None}
    return Node(node.op, cut(node.inputs, "input"), cut(node.outputs, "output"), attributes)

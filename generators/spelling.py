"""Writes a finished example as some exporter might. Its meaning stays."""

from dataclasses import replace

from ..engine.example import Example, complete
from ..engine.ir.graph import Node, Spelling, renamed
from ..engine.numerics.tensor import Tensor
from .builder import GraphBuilder

_NAMES = (
    "/model/layers.{}/Op_output_0",
    "onnx::Op_{}",
    "{}",
    "tower/op_{}:0",
    "a name {}",
    "größe.{}",
    "x" * 200 + "{}",
)


def respelled(g: GraphBuilder, example: Example) -> Example:
    if not g.chance(0.2):
        return example
    model, steps, values = example.model, example.steps, example.values
    graph, spelling = model.graph, Spelling(0)
    for form in (Spelling.TYPED_FIELDS, Spelling.INITIALIZERS_AS_INPUTS) if graph.initializers else ():
        spelling |= form if g.chance() else Spelling(0)
    if len(graph.nodes) > 1 and g.chance():
        spelling |= Spelling.VALUE_INFO
    output = next(iter(graph.outputs))
    result = values[0][output]
    if g.room and isinstance(result, Tensor) and g.takes("Identity", result.dtype) and g.chance(0.3):
        spelling, twin = spelling | Spelling.OUTPUT_TWICE, f"{output}_again"
        nodes = (*graph.nodes, Node("Identity", (output,), (twin,)))
        graph = replace(graph, nodes=nodes, outputs={**graph.outputs, twin: graph.outputs[output]})
        values = [step | {twin: step[output]} for step in values]
    if not any(node.subgraphs for node in graph.nodes) and g.chance(0.4):
        pattern = g.choice(_NAMES)
        names = {name: pattern.format(at) for at, name in enumerate(values[0])}
        graph = renamed(graph, names)
        steps = tuple({names[name]: feed for name, feed in feeds.items()} for feeds in steps)
        values = [{names[name]: value for name, value in step.items()} for step in values]
    return complete(replace(model, graph=graph, spelling=spelling), steps, values)

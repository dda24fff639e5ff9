"""Writes a finished example as some exporter might, and chooses how onnxruntime is to run it. Its meaning stays."""

from dataclasses import replace

from ..engine.example import Example, complete
from ..engine.ir.functions import LOCAL_DOMAIN
from ..engine.ir.graph import Node, Spelling, element_type, renamed
from ..engine.nesting import BODIES
from ..engine.numerics.tensor import Tensor
from ..engine.spelling import LEVELS, MODES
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


_OF_FUNCTIONS = (
    Spelling.NESTED_FUNCTIONS,
    Spelling.FUNCTION_OVERLOADS,
    Spelling.ATTRIBUTE_REFERENCES,
    Spelling.FUNCTION_OPSETS,
)


def respelled(g: GraphBuilder, example: Example) -> Example:
    example = _as_exported(g, example) if g.chance(0.2) else example
    spelling = _structure(g, example) | _session(g)
    if not spelling or any(each in spelling for each in g.scope.broken):
        return example
    return replace(example, model=replace(example.model, spelling=example.model.spelling | spelling))


def _structure(g: GraphBuilder, example: Example) -> Spelling:
    """A single node stays bare, since the support matrix would put a refusal of the structure down to its operator."""
    graph = example.model.graph
    is_symbolic = any(not isinstance(dim, int) for x in graph.inputs.values() for dim in element_type(x).dims or ())
    spelling = Spelling.UNNAMED_DIMS if is_symbolic and g.chance(0.2) else Spelling(0)
    # A model with opdiff's own functions is saved with those, and could not show others beside them.
    if len(graph.nodes) == 1 or LOCAL_DOMAIN in example.model.opsets or not g.chance(0.15):
        return spelling
    # A run that excludes an operator must not meet it here.
    forms = [form for form, op in BODIES.items() if g.scope.excluded.isdisjoint((op, "Gather", "Identity"))]
    if graph.initializers and "Constant" not in g.scope.excluded:
        forms.append(Spelling.SPARSE_CONSTANTS)
    if forms and g.chance():
        return spelling | g.choice(forms)
    if not g.scope.has_functions:
        return spelling
    for form in _OF_FUNCTIONS:
        spelling |= form if g.chance(0.4) else Spelling(0)
    return spelling | Spelling.LOCAL_FUNCTIONS


def _session(g: GraphBuilder) -> Spelling:
    level = g.choice(list(LEVELS)) if g.chance(0.08) else Spelling(0)
    return level | g.choice(list(MODES)) if g.chance(0.12) else level


def _as_exported(g: GraphBuilder, example: Example) -> Example:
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

"""Turns a constant of a finished example into an input with a default, and feeds it something else."""

from dataclasses import replace

import numpy as np

from ..engine.example import Example, complete
from ..engine.ir.graph import TensorType
from ..engine.numerics.tensor import Tensor, Value
from .builder import GraphBuilder
from .contents import other_constant
from .nodes import REFUSALS


def _shapes(values: dict[str, Value]) -> dict[str, tuple[int, ...]]:
    return {name: each.shape for name, each in values.items() if isinstance(each, Tensor)}


def with_fed_default(g: GraphBuilder, example: Example) -> Example:
    """The declared shapes must hold for the default too, so a constant that decides a shape stays as it is."""
    graph = example.model.graph
    if not graph.initializers:
        return example
    default = np.asarray(graph.initializers[name := g.choice(list(graph.initializers))])
    inputs = {**graph.inputs, name: TensorType(default.dtype, default.shape)}
    model, fed = replace(example.model, graph=replace(graph, inputs=inputs)), other_constant(g, default)
    try:
        other = complete(model, [feeds | {name: fed} for feeds in example.steps], largest=g.largest)
    except REFUSALS:
        return example
    return other if list(map(_shapes, other.values)) == list(map(_shapes, example.values)) else example

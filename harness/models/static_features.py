"""The features of a model's nodes, from shape inference alone."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...engine.errors import UnsupportedModel
from ...engine.example import Example
from ...engine.inference.infer import infer
from ...engine.ir.dtypes import STRING
from ...engine.ir.graph import Graph, Model, Node, SequenceType, TensorType, ValueType, element_type
from ...engine.numerics.tensor import Tensor, TensorSequence, Value
from ...engine.registry import resolve
from ..baseline.feature import Feature, FeatureSet, Kind, of_kind, strongest
from ..baseline.features import model_properties, node_features, with_newest_names
from ..baseline.possible import ANY_LENGTH, ANY_VALUES

_SHORT = 8
"""Longer axes are cut down, and the contents of a tensor that has one count as unknown."""


def _is_short(dim: object) -> bool:
    return isinstance(dim, int) and dim <= _SHORT


def _is_known(tensor: TensorType) -> bool:
    return all(map(_is_short, tensor.dims or ())) and tensor.content is not None and tensor.content.dtype != STRING


def _stand_in(declared: ValueType, lengths: dict[object, int]) -> Value:
    """Returns a small value with the same form. `lengths` keeps equal dims equal."""
    tensor = element_type(declared)
    dims = (None,) if tensor.dims is None else tensor.dims
    shape = [dim if _is_short(dim) else lengths.setdefault(dim, _SHORT + 1 + len(lengths)) for dim in dims]
    value = Tensor(tensor.content if _is_known(tensor) else np.ones(shape, int), np.dtype(tensor.dtype))
    return TensorSequence((value,), value.dtype) if isinstance(declared, SequenceType) else value


def _features(node: Node, model: Model, types: Mapping[str, ValueType]) -> Iterator[Feature]:
    """Returns a node's features. `model` holds only the node and its producers."""
    lengths: dict[object, int] = {}
    values = {name: _stand_in(each, lengths) for name, each in types.items() if element_type(each).dtype is not None}
    example = Example(model, (), known_values=[values])
    yield from of_kind(node_features(node, example, has_values=False), ~(Kind.LENGTH | Kind.DETAIL))
    yield from (Feature(name="model", value=each) for each in model_properties(example))
    declared = with_newest_names(node.op, resolve(node, model)[1], model.dialect)
    for at, name in (each for each in enumerate(node.inputs) if each[1]):
        tensor = element_type(types.get(name, TensorType()))
        for dim in (None,) if tensor.dims is None else tensor.dims:
            yield Feature(node.op, "", "length", "", dim) if isinstance(dim, int) else Feature(node.op, "", ANY_LENGTH)
        if not _is_known(tensor):
            yield from (Feature(node.op, operand, ANY_VALUES) for operand in ("", declared.input(at).name))


def static_features(model: Model) -> dict[Node, FeatureSet]:
    """Leaves out the nodes that the engine lacks. Of those in subgraphs, it knows few dtypes and shapes."""
    graph, types, found = model.graph, infer(model, is_lenient=True).types, {}
    makers = {name: node for node in graph.walk() for name in node.outputs if name}
    for node in graph.walk():
        own = {name: types[name] for name in (*node.inputs, *node.outputs) if name in types}
        nodes = (*dict.fromkeys(makers[name] for name in node.inputs if name in makers), node)
        outputs = {name: each for name, each in own.items() if name in graph.outputs}
        with suppress(UnsupportedModel):
            features = set(_features(node, replace(model, graph=Graph(nodes, own, outputs, graph.initializers)), own))
            choices = of_kind(features, Kind.CHOICE)
            found[node] = FeatureSet(frozenset([node.op]), strongest(features - choices), choices)
    return found

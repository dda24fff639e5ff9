"""Judges a graph node by node, each from the target's own inputs. Errors do not pile up this way, so it is sharper."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.example import Example, complete, declared_type
from ...engine.ir.graph import Model, Node, TensorType
from ...engine.numerics.tensor import Plain, Tensor, Value, from_plain
from .compare import compare


def exposed(example: Example) -> Example:
    """Returns the example with every node's results as outputs."""
    model = example.model
    everything = {output: TensorType() for node in model.graph.nodes for output in node.outputs if output}
    return complete(replace(model, graph=replace(model.graph, outputs=everything)), example.steps, example.values)


def wrong_nodes(
    model: Model, values: Mapping[str, Value], observed: Mapping[str, Plain]
) -> Iterator[tuple[Node, dict[str, Value]]]:
    """Yields each node whose observed outputs do not follow from its observed inputs, together with those inputs.

    `values` holds the model's inputs and constants, and whatever else the engine has computed from them.
    """
    scope, changed = dict(values), set[str]()
    for node in model.graph.nodes:
        names = list(filter(None, node.outputs))
        if not changed.isdisjoint(node.reads) or not all(name in values for name in names):
            try:
                scope.update(zip(node.outputs, evaluate_node(node, model, scope)))
            except (InvalidModel, UnsupportedModel):
                return
            changed.update(names)
        if any(compare(scope[name], observed[name]).verdict.is_finding for name in names if name in observed):
            yield node, scope
        for name in (each for each in names if _replaces(scope[each], observed.get(each))):
            scope[name] = from_plain(observed[name], declared_type([scope[name]]))
            changed.add(name)


def _replaces(expected: Value, actual: Plain) -> bool:
    """Whether a result can stand in for the engine's, and is not the very same."""
    if not isinstance(expected, Tensor) or not isinstance(actual, np.ndarray):
        return False
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return False
    # Of a float zero, only the target knows the sign.
    is_settled = expected.radius is None and (not expected.is_float or expected.value.all())
    return not (is_settled and (expected.value == actual).all())

"""Judges a graph node by node, each from the target's own inputs. Errors do not pile up this way, so it is sharper."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.example import Example, complete, declared_type
from ...engine.ir.graph import Node, TensorType
from ...engine.numerics.tensor import Plain, Tensor, Value, from_plain
from ...oracles.process import Answer
from .compare import compare


@lru_cache(maxsize=128)
def exposed(example: Example) -> Example:
    """With every node's results as outputs."""
    model = example.model
    everything = {output: TensorType() for node in model.graph.nodes for output in node.outputs if output}
    return complete(replace(model, graph=replace(model.graph, outputs=everything)), example.steps, example.values)


def suspects(example: Example, answer: Answer) -> Iterator[tuple[Node, int, dict[str, Value]]]:
    """Of an exposed example: each node whose outputs do not follow from its inputs, with the step and those inputs."""
    for step, (values, outputs) in enumerate(zip(example.values, answer.outputs)):
        observed, scope = dict(zip(example.model.graph.outputs, outputs)), dict(values)
        for node in example.model.graph.nodes:
            if _strays(node, example, values, scope, observed):
                yield node, step, scope
            for output in filter(None, node.outputs):
                if _differs_in_values(values[output], observed.get(output)):
                    scope[output] = from_plain(observed[output], declared_type([values[output]]))


def _differs_in_values(expected: Value, actual: Plain) -> bool:
    """Whether a result can stand in for the engine's, and is not the very same."""
    if not isinstance(expected, Tensor) or not isinstance(actual, np.ndarray):
        return False
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return False
    # Of a float zero, only the target knows the sign.
    is_settled = expected.radius is None and (not expected.is_float or expected.value.all())
    return not (is_settled and (expected.value == actual).all())


def _strays(
    node: Node, example: Example, values: dict[str, Value], scope: dict[str, Value], observed: dict[str, Plain]
) -> bool:
    try:
        unchanged = all(scope[name] is values[name] for name in node.reads)
        results = (
            [values.get(name) for name in node.outputs] if unchanged else evaluate_node(node, example.model, scope)
        )
    except (InvalidModel, UnsupportedModel):
        return False
    pairs = ((result, observed.get(name)) for name, result in zip(node.outputs, results) if name and result)
    return any(compare(*pair).verdict.is_finding for pair in pairs)

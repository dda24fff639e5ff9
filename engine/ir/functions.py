"""Operators that ONNX lacks, such as Roll. A model holds each as a local function; runtimes get its body inlined."""

from dataclasses import replace

from ..registry import call, resolve
from .graph import Graph, Model, Node, domain_of

LOCAL_DOMAIN = "opdiff"


def body_of(node: Node, model: Model) -> list[Node]:
    """The nodes that compute the value "y" from "x", for this node's attributes."""
    operator, declared = resolve(node, model)
    assert operator.body is not None
    return call(operator.body, node, declared, [], {"opset": model.opsets[""]})


def inlined(model: Model) -> Model:
    if LOCAL_DOMAIN not in model.opsets:
        return model
    opsets = {domain: version for domain, version in model.opsets.items() if domain != LOCAL_DOMAIN}
    return replace(model, graph=_inlined_graph(model.graph, model), opsets=opsets)


def _inlined_graph(graph: Graph, model: Model) -> Graph:
    return replace(graph, nodes=tuple(inner for node in graph.nodes for inner in _inlined_node(node, model)))


def _inlined_node(node: Node, model: Model) -> list[Node]:
    if domain_of(node.op) != LOCAL_DOMAIN:
        attributes = {k: _inlined_graph(v, model) if isinstance(v, Graph) else v for k, v in node.attributes.items()}
        return [replace(node, attributes=attributes)]
    outer = {"x": node.inputs[0], "y": node.outputs[0]}

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(outer.get(name, f"{node.outputs[0]}_{name}") for name in names)

    return [replace(n, inputs=renamed(n.inputs), outputs=renamed(n.outputs)) for n in body_of(node, model)]

"""Edits that move a model to another opset."""

from dataclasses import replace

import numpy as np

from ....engine.example import Example
from ....engine.ir.dtypes import FLOAT32, INT64
from ....engine.ir.graph import ML_DOMAIN, Node, domain_of
from ....engine.ir.signatures import signature
from ....engine.registry import resolve
from ....generators.nodes import live_versions, opset_spans
from .candidates import Candidate, Candidates, leaves, with_graph

_AS_ATTRIBUTE = {"K": "k"}


def other_opsets(example: Example) -> Candidates:
    """Yields one opset for each other combination of the operators' versions, newest first."""
    ops = [op for op in example.model.ops if not domain_of(op)]
    for opset in sorted({first for op in ops for first, _ in opset_spans(op)}, reverse=True):
        if candidate := _at_opset(example, opset):
            yield candidate
    for version in sorted({v for op in example.model.ops if domain_of(op) == ML_DOMAIN for v in live_versions(op)})[
        ::-1
    ]:
        yield Candidate(replace(example.model, opsets={**example.model.opsets, ML_DOMAIN: version}), example.steps)


def _at_opset(example: Example, opset: int) -> Candidate | None:
    """Attributes that have become inputs, such as `axes`, move across, and back again."""
    model, arrays = example.model, leaves(example)
    constants, nodes = dict(model.graph.initializers), []
    for node in model.graph.nodes:
        old = resolve(node, model)[1]
        new = old if domain_of(node.op) else signature(node.op, opset, model.dialect)
        if new is None or new.deprecated:
            return None
        old_names, new_names = ([_AS_ATTRIBUTE.get(p.name, p.name) for p in each.inputs] for each in (old, new))
        inputs, attributes = list(node.inputs), {}
        for name, value in node.attributes.items():
            if name in new.attributes:
                attributes[name] = value
            elif name in new_names:
                inputs += [""] * (new_names.index(name) + 1 - len(inputs))
                inputs[new_names.index(name)] = leaf = f"{node.outputs[0]}_{name}"
                dtype = FLOAT32 if np.asarray(value).dtype.kind == "f" else INT64
                constants[leaf] = np.array([value] if name == "k" else value, dtype)
            elif value != old.defaults.get(name):
                return None
        for at, name in enumerate(old_names[: len(node.inputs)]):
            if name in new.attributes and name not in new_names and inputs[at] in arrays:
                listed = arrays[inputs[at]].item() if name == "k" else arrays[inputs[at]].tolist()
                attributes[name], inputs[at] = tuple(listed) if isinstance(listed, list) else listed, ""
        while len(inputs) > len(new.inputs) and not inputs[-1]:
            inputs.pop()
        nodes.append(Node(node.op, tuple(inputs), node.outputs, attributes, node.name))
    candidate = with_graph(example, nodes=tuple(nodes), initializers=constants)
    return Candidate(replace(candidate.model, opsets={**model.opsets, "": opset}), candidate.steps)

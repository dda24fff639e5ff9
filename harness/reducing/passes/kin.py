"""Edits that put a related operator in a node's place. Runtimes often serve such operators with the same code."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ....engine.example import Example
from ....engine.facts import facts, noted
from ....engine.ir.dtypes import COMMON, INT64, Array, to_code
from ....engine.ir.graph import Node
from ....engine.ir.signatures import Parameter, Signature, signature
from ....engine.numerics.tensor import Tensor
from ....engine.registry import resolve
from ....generators.contents import fitted
from ....generators.nodes import opset_spans
from .candidates import Candidate, fed, validate, with_leaves, with_node, with_outputs

MOST_NODES_SWAPPED = 3


def relatives(op: str) -> Iterator[tuple[list[str], bool]]:
    """Yields the operator's kin and fused forms, and then the others of its sort, each with whether they are close."""
    own, others = facts(op), {name: each for name, each in noted().items() if name != op}
    yield (
        [
            n
            for n, each in others.items()
            if (own.kin and each.kin == own.kin) or op == each.contains or n == own.contains
        ],
        True,
    )
    if own.sort:
        yield sorted((name for name, each in others.items() if each.sort == own.sort), key=_oddness), False


def _oddness(op: str) -> int:
    return -facts(op).plainness


def stand_ins(example: Example, at: int) -> Iterator[Example | None]:
    """Yields a plainer node at this place: one that merely gives or reads a value, or the first of its sort."""
    graph = example.model.graph
    node = graph.nodes[at]
    if node.op == "CastLike":
        yield swapped(example, node, "Cast")
    if node.op in ("Identity", "Neg") or len(graph.nodes) > MOST_NODES_SWAPPED:
        return
    others = [each for each in graph.nodes if each is not node]
    linked = {name for each in others for name in (*each.outputs, *each.reads) if name}
    reads = tuple(dict.fromkeys(name for name in node.reads if name in linked))
    result = min(filter(None, node.outputs), key=lambda name: name not in linked)
    if not reads:
        source = f"{result}_negated"
        values = [step[result] for step in example.values]
        if all(isinstance(each, Tensor) and each.dtype.kind not in "Ob" for each in values):
            negated = [{source: Tensor(-each.value, each.dtype)} for each in values]  # type: ignore[union-attr]
            yield validate(fed(with_node(example, node, Node("Neg", (source,), (result,))), [source], negated), example)
    elif len(reads) <= 2 and node.op != "Add":
        yield validate(with_node(example, node, Node("Add" if reads[1:] else "Neg", reads, (result,))), example)
    plainer = (op for ops, is_close in relatives(node.op) if not is_close for op in ops)
    yield from (swapped(example, node, op) for op in plainer if _oddness(op) < _oddness(node.op))


def swapped(example: Example, node: Node, op: str) -> Example | None:
    """Replaces a node's operator by `op`. It keeps the operands and attributes of both, and adds plain ones."""
    model, values = example.model, example.values[0]
    old = resolve(node, model)[1]
    opset = _fittest_opset(op, old, model.opsets[""])
    new = signature(op, opset, model.dialect)
    operands = [values.get(name) for name in node.inputs if name]
    if not (new and new.inputs and operands) or not all(isinstance(each, Tensor) for each in operands):
        return None
    data, result = (values[next(filter(None, names))].plain() for names in (node.inputs, node.outputs))  # type: ignore[union-attr]
    inputs, added = _matched(node, old, new), {}
    for at, parameter in enumerate(new.inputs):
        if not inputs[at] and not parameter.optional:
            inputs[at] = f"{node.outputs[0]}_{parameter.name}"
            added[inputs[at]] = result if parameter.name == "target_type" else _plainest(parameter, new, data)
    attributes = {name: value for name, value in node.attributes.items() if name in new.attributes}
    attributes |= _derived(node, op, new, data, result)
    while not inputs[-1] and node.inputs[-1]:
        inputs.pop()
    other = Node(op, tuple(inputs), node.outputs[: len(new.outputs)], attributes)
    candidate = with_node(example, node, other)
    candidate = fed(
        candidate, added, [{name: Tensor.of(array) for name, array in added.items()}] * len(candidate.steps)
    )
    roles = {name: new.input(at) for at, name in enumerate(inputs) if name not in added}

    def adapted(name: str, array: Array) -> Array:
        if name in roles and facts(op).gates and roles[name].name in ("W", "R", "B"):
            array = np.repeat(array[:, :: facts(node.op).gates], facts(op).gates, axis=1)
        allowed = new.dtypes[roles[name].type] if name in roles else [array.dtype]
        return array if array.dtype in allowed else fitted(array, _plainest_dtype(roles[name], new))

    candidate = with_outputs(with_leaves(candidate, adapted), model.graph.outputs)
    return validate(Candidate(replace(candidate.model, opsets={**model.opsets, "": opset}), candidate.steps), example)


def _fittest_opset(op: str, old: Signature, present: int) -> int:
    """Returns the nearest opset in which the operator takes most of the same inputs, such as `axes`."""

    def unfitness(opset: int) -> tuple[int, int]:
        declared = signature(op, opset)
        return abs(len(declared.inputs if declared else ()) - len(old.inputs)), abs(opset - present)

    return min((max(first, min(present, last)) for first, last in opset_spans(op)), key=unfitness)


def _matched(node: Node, old: Signature, new: Signature) -> list[str]:
    """Pairs two operators' operands: the first with the first, and the others by name or else by place."""
    names = [parameter.name.lower() for parameter in new.inputs]
    given = {old.input(at).name.lower(): name for at, name in enumerate(node.inputs)}
    if new.inputs[-1].variadic:
        return list(node.inputs)
    if given.keys() & names:
        return [node.inputs[0], *(given.get(name, "") for name in names[1:])]
    return [*node.inputs, *[""] * len(names)][: len(names)]


def _plainest_dtype(parameter: Parameter, declared: Signature) -> Any:
    allowed = declared.dtypes[parameter.type]
    return next((dtype for dtype in COMMON if dtype in allowed), next(iter(allowed)))


def _plainest(parameter: Parameter, declared: Signature, data: Array) -> Array:
    if parameter.name in ("shape", "axes"):
        return np.array(data.shape if parameter.name == "shape" else [0], INT64)
    # What a fused operator adds first must leave the data as it is.
    if parameter.name == "skip" or (parameter.name in ("bias", "B") and len(declared.inputs) == 2):
        return np.zeros(data.shape if parameter.name == "skip" else data.shape[-1:], data.dtype)
    is_like_data = parameter.type == declared.inputs[0].type and data.dtype in declared.dtypes[parameter.type]
    return np.ones((), data.dtype if is_like_data else _plainest_dtype(parameter, declared))


def _derived(node: Node, op: str, declared: Signature, data: Array, result: Array) -> dict[str, Any]:
    if op == "Cast":
        return {"to": to_code(result.dtype)}
    if op.endswith("Pool") and "kernel_shape" in declared.attributes and "kernel_shape" not in node.attributes:
        return {"kernel_shape": tuple(max(dim, 1) for dim in data.shape[2:])}
    if facts(op).gates and "activations" in node.attributes:
        directions = 1 + (node.attributes.get("direction") == "bidirectional")
        return {
            "activations": tuple(np.resize(node.attributes["activations"], directions * facts(op).activations).tolist())
        }
    return {}

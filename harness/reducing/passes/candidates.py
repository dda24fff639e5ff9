"""Edited examples that nobody has checked yet, and the steps that edits are made of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....engine.example import Example, complete, complete_undefined, declared_type
from ....engine.facts import facts
from ....engine.ir.dims import Dim, is_fresh, symbol
from ....engine.ir.dtypes import Array, DType
from ....engine.ir.graph import Graph, Model, Node, OptionalType, TensorType, ValueType, domain_of
from ....engine.numerics.tensor import Feeds, Tensor, Value, to_plain
from ....engine.registry import is_anticipated, resolve


class Candidate(NamedTuple):
    model: Model
    steps: Sequence[Feeds]


Candidates: TypeAlias = Iterator[Candidate]
_SLACK = 2**16


def room_for(origin: Example) -> int:
    """Returns how many elements a tensor may have after an edit."""
    return origin.largest * 2 + _SLACK


def validate(candidate: Candidate, origin: Example) -> Example | None:
    """Returns the candidate as an example, if it is valid and not much larger than its origin."""
    candidate = pruned(candidate)
    try:
        example = (complete_undefined if origin.undefined else complete)(*candidate, largest=room_for(origin))
    # Edits are blind, so they reach nonsense that no rule foresaw. What the engine cannot run is no candidate.
    except Exception:
        return None
    return example if example.model.graph.nodes and (not _may_be_refused(example) or _may_be_refused(origin)) else None


def _may_be_refused(example: Example) -> bool:
    """Whether a node breaks the specification, though the engine runs it. An error there is a false alarm."""
    model = example.model
    for node in (each for each in model.graph.nodes if not example.undefined):
        # Only an optional output may have an empty name.
        if any(not name and resolve(node, model)[1].output(at).variadic for at, name in enumerate(node.outputs)):
            return True
        if rule := facts(node.op).may_be_refused:
            operands = map(example.values[0].get, node.inputs)
            if rule(node, [each.rank for each in operands if isinstance(each, Tensor)], model.opsets[""]):
                return True
    return any(is_anticipated(node, model) for node in model.graph.walk() if not domain_of(node.op))


def with_graph(candidate: Candidate | Example, **changes: object) -> Candidate:
    return Candidate(replace(candidate.model, graph=replace(candidate.model.graph, **changes)), candidate.steps)  # type: ignore[arg-type]


def with_outputs(candidate: Candidate | Example, names: Iterable[str]) -> Candidate:
    return with_graph(candidate, outputs={name: TensorType() for name in names if name})


def with_node(candidate: Candidate | Example, old: Node, *new: Node) -> Candidate:
    nodes = (each for node in candidate.model.graph.nodes for each in (new if node is old else (node,)))
    return with_graph(candidate, nodes=tuple(nodes))


def pruned(candidate: Candidate) -> Candidate:
    """Removes what no output depends on, and the outputs that no node gives."""
    graph = candidate.model.graph
    results = {name for node in graph.nodes for name in node.outputs}
    outputs = {name: declared for name, declared in graph.outputs.items() if name in results}
    needed, nodes = set(outputs), []
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs):
            nodes.append(node)
            needed.update(node.reads)
    inputs = {name: each for name, each in graph.inputs.items() if name in needed and name in candidate.steps[0]}
    constants = {name: each for name, each in graph.initializers.items() if name in needed}
    steps = [{name: feeds[name] for name in inputs} for feeds in candidate.steps]
    return Candidate(replace(candidate.model, graph=Graph(tuple(reversed(nodes)), inputs, outputs, constants)), steps)


def fed(candidate: Candidate | Example, names: Iterable[str], values: Sequence[Mapping[str, Value]]) -> Candidate:
    """Turns the named values into inputs, which hold what `values` has for each step."""
    graph, names = candidate.model.graph, list(names)
    symbols = _symbols(candidate)
    inputs = {**graph.inputs, **{name: _named([step[name] for step in values], symbols) for name in names}}
    steps = [feeds | {name: to_plain(step[name]) for name in names} for feeds, step in zip(candidate.steps, values)]
    constants = {name: stored for name, stored in graph.initializers.items() if name not in names}
    return Candidate(with_graph(candidate, inputs=inputs, initializers=constants).model, steps)


def _symbols(candidate: Candidate | Example) -> dict[tuple[int, ...], Dim]:
    """Returns the named dims of the inputs, by their lengths over the steps."""
    inputs = {name: each for name, each in candidate.model.graph.inputs.items() if name in candidate.steps[0]}
    return {
        tuple(np.shape(feeds[name])[axis] for feeds in candidate.steps): dim
        for name, declared in inputs.items()
        for axis, dim in enumerate(declared.dims or () if isinstance(declared, TensorType) else ())
        if not isinstance(dim, int) and not is_fresh(dim)
    }


def _named(values: Sequence[Value], symbols: dict[tuple[int, ...], Dim]) -> ValueType:
    """Lengths that change together share a name, as they did in the graph. A blank dim is a test of its own."""
    declared = declared_type(values)
    if not isinstance(declared, TensorType) or declared.dims is None:
        return declared
    columns = zip(*(each.shape for each in values if isinstance(each, Tensor)))
    dims = (
        dim if isinstance(dim, int) else symbols.setdefault(lengths, symbol("d" + "_".join(map(str, lengths))))
        for dim, lengths in zip(declared.dims, columns)
    )
    return replace(declared, dims=tuple(dims))


def leaves(candidate: Candidate | Example) -> dict[str, Array]:
    """Returns the tensors that no node computes: the last step's feeds, and the initializers."""
    stored = {**candidate.model.graph.initializers, **candidate.steps[-1]}
    return {name: np.asarray(each) for name, each in stored.items() if not isinstance(each, list | dict | None)}


def with_leaves(candidate: Candidate | Example, change: Callable[[str, Array], Array]) -> Candidate:
    """Changes each leaf in each step, and the tensors of sequences too. Declared input types follow."""
    graph = candidate.model.graph

    def changed(name: str, plain: object) -> object:
        if isinstance(plain, list):
            return [changed(name, item) for item in plain]
        return plain if isinstance(plain, dict | None) else np.asarray(change(name, np.asarray(plain)))

    with np.errstate(all="ignore"):
        steps = [{name: changed(name, plain) for name, plain in feeds.items()} for feeds in candidate.steps]
        constants = {name: changed(name, stored) for name, stored in graph.initializers.items()}
    inputs = dict(graph.inputs)
    for name, declared in graph.inputs.items():
        array = steps[-1].get(name)
        if isinstance(declared, TensorType) and isinstance(array, np.ndarray):
            old = declared.dims if declared.dims is not None and len(declared.dims) == array.ndim else array.shape
            dims = tuple(length if isinstance(dim, int) else dim for dim, length in zip(old, array.shape))
            inputs[name] = TensorType(array.dtype, dims)
        elif isinstance(array, list) and array:
            inputs[name] = _retyped(declared, array[0].dtype)
        elif isinstance(array, np.ndarray):
            inputs[name] = OptionalType(TensorType(array.dtype, array.shape))
    return Candidate(with_graph(candidate, inputs=inputs, initializers=constants).model, steps)


def _retyped(declared: ValueType, dtype: DType) -> Any:
    if isinstance(declared, TensorType):
        return TensorType(dtype)
    return replace(declared, element=_retyped(declared.element, dtype))


def with_leaf(candidate: Candidate | Example, name: str, change: Callable[[Array], Array]) -> Candidate:
    return with_leaves(candidate, lambda each, array: change(array) if each == name else array)


def with_attributes(candidate: Candidate | Example, change: Callable[[str, Any], Any]) -> Candidate:
    nodes = candidate.model.graph.nodes
    changed = (replace(node, attributes={k: change(k, v) for k, v in node.attributes.items()}) for node in nodes)
    return with_graph(candidate, nodes=tuple(changed))

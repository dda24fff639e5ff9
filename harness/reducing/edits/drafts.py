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
from ....engine.registry import is_anticipated


class Draft(NamedTuple):
    model: Model
    steps: Sequence[Feeds]


Edits: TypeAlias = Iterator[Draft]
_SLACK = 2**16


def room_for(origin: Example) -> int:
    """The elements that a tensor may have after an edit."""
    return origin.largest * 2 + _SLACK


def vetted(draft: Draft, origin: Example) -> Example | None:
    """The draft as an example, if it is valid and not much larger than its origin."""
    largest = room_for(origin)
    draft = pruned(draft)
    if not draft.model.graph.nodes or (_may_be_refused(draft.model) and not _may_be_refused(origin.model)):
        return None
    try:
        if origin.undefined:
            return complete_undefined(*draft, largest=largest)
        return complete(*draft, largest=largest)
    # Edits are blind, so they reach nonsense that no rule foresaw. What the engine cannot run is no candidate.
    except Exception:
        return None


def _may_be_refused(model: Model) -> bool:
    is_bent = any((rule := facts(node.op).may_be_refused) and rule(node) for node in model.graph.nodes)
    return is_bent or any(is_anticipated(node, model) for node in model.graph.walk() if not domain_of(node.op))


def with_graph(draft: Draft | Example, **changes: object) -> Draft:
    return Draft(replace(draft.model, graph=replace(draft.model.graph, **changes)), draft.steps)  # type: ignore[arg-type]


def with_outputs(draft: Draft | Example, names: Iterable[str]) -> Draft:
    return with_graph(draft, outputs={name: TensorType() for name in names if name})


def with_node(draft: Draft | Example, old: Node, *new: Node) -> Draft:
    nodes = (each for node in draft.model.graph.nodes for each in (new if node is old else (node,)))
    return with_graph(draft, nodes=tuple(nodes))


def pruned(draft: Draft) -> Draft:
    """Without what no output depends on, and without outputs that no node gives."""
    graph = draft.model.graph
    results = {name for node in graph.nodes for name in node.outputs}
    outputs = {name: declared for name, declared in graph.outputs.items() if name in results}
    needed, nodes = set(outputs), []
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs):
            nodes.append(node)
            needed.update(node.reads)
    inputs = {name: each for name, each in graph.inputs.items() if name in needed and name in draft.steps[0]}
    constants = {name: each for name, each in graph.initializers.items() if name in needed and name not in inputs}
    steps = [{name: feeds[name] for name in inputs} for feeds in draft.steps]
    return Draft(replace(draft.model, graph=Graph(tuple(reversed(nodes)), inputs, outputs, constants)), steps)


def fed(draft: Draft | Example, names: Iterable[str], values: Sequence[Mapping[str, Value]]) -> Draft:
    """The named values become inputs, holding what `values` has for each step."""
    graph, names = draft.model.graph, list(names)
    symbols = _symbols(draft)
    inputs = {**graph.inputs, **{name: _named([step[name] for step in values], symbols) for name in names}}
    steps = [feeds | {name: to_plain(step[name]) for name in names} for feeds, step in zip(draft.steps, values)]
    constants = {name: stored for name, stored in graph.initializers.items() if name not in names}
    return Draft(with_graph(draft, inputs=inputs, initializers=constants).model, steps)


def _symbols(draft: Draft | Example) -> dict[tuple[int, ...], Dim]:
    """The named dims of the inputs, by their lengths over the steps."""
    inputs = {name: each for name, each in draft.model.graph.inputs.items() if name in draft.steps[0]}
    return {
        tuple(np.shape(feeds[name])[axis] for feeds in draft.steps): dim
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


def leaves(draft: Draft | Example) -> dict[str, Array]:
    """The tensors that no node computes: the last step's feeds, and the initializers."""
    stored = {**draft.model.graph.initializers, **draft.steps[-1]}
    return {name: np.asarray(each) for name, each in stored.items() if not isinstance(each, list | dict | None)}


def with_leaves(draft: Draft | Example, change: Callable[[str, Array], Array]) -> Draft:
    """Changes each leaf in each step, and the tensors of sequences too. Declared input types follow."""
    graph = draft.model.graph

    def changed(name: str, plain: object) -> object:
        if isinstance(plain, list):
            return [changed(name, item) for item in plain]
        return plain if isinstance(plain, dict | None) else np.asarray(change(name, np.asarray(plain)))

    with np.errstate(all="ignore"):
        steps = [{name: changed(name, plain) for name, plain in feeds.items()} for feeds in draft.steps]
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
    return Draft(with_graph(draft, inputs=inputs, initializers=constants).model, steps)


def _retyped(declared: ValueType, dtype: DType) -> Any:
    if isinstance(declared, TensorType):
        return TensorType(dtype)
    return replace(declared, element=_retyped(declared.element, dtype))


def with_leaf(draft: Draft | Example, name: str, change: Callable[[Array], Array]) -> Draft:
    return with_leaves(draft, lambda each, array: change(array) if each == name else array)


def with_attributes(draft: Draft | Example, change: Callable[[str, Any], Any]) -> Draft:
    nodes = draft.model.graph.nodes
    changed = (replace(node, attributes={k: change(k, v) for k, v in node.attributes.items()}) for node in nodes)
    return with_graph(draft, nodes=tuple(changed))

"""Runs a model on the NumPy kernels, giving every value with its radii."""

import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from .errors import InvalidModel, Undefined
from .inference.infer import infer_node
from .ir.graph import Graph, Model, Node, OptionalType, TensorType, ValueType, element_type
from .limits import LARGEST_RESULT, MOST_TURNS, BeyondLimit, check_size
from .numerics.mode import skips_radii
from .numerics.tensor import Feeds, Maybe, Tensor, Value, from_plain, type_of
from .registry import call, parameter_names, resolve

_TURNS_OF_A_SMALL_MODEL = 1000
"""For a caller that allows only small results: it tries many edited models, which may never stop."""


def evaluate(model: Model, feeds: Feeds, largest: int = LARGEST_RESULT) -> dict[str, Value]:
    """Every value of the main graph, by name."""
    graph = model.graph
    for name in feeds:
        if name not in graph.inputs:
            raise InvalidModel(f"the model has no input {name!r}")
    values: dict[str, Value] = {name: Tensor.of(stored) for name, stored in graph.initializers.items()}
    lengths: dict[str, int] = {}
    for name, declared in graph.inputs.items():
        if name in feeds:
            values[name] = from_plain(feeds[name], declared)
            _check_declared(name, values[name], declared, lengths)
        elif name not in values:
            raise InvalidModel(f"input {name!r} is not given")
    _evaluate_nodes(graph, model, values, largest)
    return values


def check_feeds(graph: Graph, feeds: Feeds, bindings: Mapping[str, int] | None = None) -> dict[str, int]:
    """Refuses feeds that do not fit their declared types. Returns the length of each symbolic dim."""
    lengths = dict(bindings or {})
    for name, feed in feeds.items():
        _check_declared(name, from_plain(feed, graph.inputs[name]), graph.inputs[name], lengths)
    return lengths


def _check_declared(name: str, value: Value, declared: ValueType, lengths: dict[str, int]) -> None:
    if isinstance(value, Maybe) and isinstance(declared, OptionalType) and value.item is not None:
        _check_declared(name, value.item, declared.element, lengths)
    # A sequence's items go unchecked: runtimes ignore their declared shape, and onnx's own tests contradict it.
    if not isinstance(value, Tensor) or not isinstance(declared, TensorType):
        return
    dims = value.shape if declared.dims is None else declared.dims
    if len(dims) != value.rank or (declared.dtype is not None and declared.dtype != value.dtype):
        raise InvalidModel(f"{name!r} is declared {declared}, but is {value.dtype}{list(value.shape)}")
    wanted = [dim if isinstance(dim, int) else lengths.setdefault(str(dim), n) for dim, n in zip(dims, value.shape)]
    if wanted != list(value.shape):
        raise InvalidModel(f"{name!r} is declared {declared}, so needs shape {wanted}, but has {list(value.shape)}")


def _evaluate_nodes(
    graph: Graph, model: Model, values: MutableMapping[str, Value], largest: int, turns: Iterator[int] | None = None
) -> None:
    for node in graph.nodes:
        outputs = evaluate_node(node, model, values, largest, turns)
        if skips_radii():
            # No radius stands for the rounding between nodes, so it is carried out.
            outputs = [Tensor.of(each.plain()) if isinstance(each, Tensor) else each for each in outputs]
        values.update((name, output) for name, output in zip(node.outputs, outputs) if name)
    for name in graph.outputs:
        if name not in values:
            raise InvalidModel(f"no node gives the output {name!r}")


def evaluate_node(
    node: Node,
    model: Model,
    scope: Mapping[str, Value],
    largest: int = LARGEST_RESULT,
    turns: Iterator[int] | None = None,
) -> list[Value]:
    """Checks a node by its shape rule, so that kernels need not, then runs its kernel on values from `scope`."""
    reads = node.reads
    for name in reads:
        if name not in scope:
            raise InvalidModel(f"{node}: its input {name!r} is not defined before it")
    types = {name: type_of(scope[name]) for name in reads}
    inferred, _ = infer_node(node, model, [types.get(name) for name in node.inputs], types)
    operator, declared = resolve(node, model)
    shapes = [_concrete_shape(output) for output in inferred]
    for name, shape in zip(node.outputs, shapes):
        check_size(f"the tensor {name!r} from {node.op}", math.prod(shape or ()), largest)
    extras: dict[str, Any] = {
        name: _subgraph_kernel(value, model, scope, largest, turns or itertools.count(1))
        for name, value in node.attributes.items()
        if isinstance(value, Graph)
    }
    extras["output_types"] = inferred
    if "output_shape" in parameter_names(operator.kernel):
        if shapes[0] is None:
            raise Undefined(f"{node}: the shape of its result is not exactly determined")
        extras["output_shape"] = shapes[0]
    try:
        with np.errstate(all="ignore"):
            result = call(operator.kernel, node, declared, [scope[n] if n else None for n in node.inputs], extras)
    except (InvalidModel, BeyondLimit) as error:
        raise type(error)(f"{node}: {error}") from None
    return (result if isinstance(result, list) else [result])[: len(node.outputs)]


def _concrete_shape(value_type: ValueType) -> tuple[int, ...] | None:
    dims = element_type(value_type).dims
    numbers = tuple(dim for dim in dims or () if isinstance(dim, int))
    return numbers if dims is not None and len(numbers) == len(dims) else None


def _subgraph_kernel(
    graph: Graph, model: Model, scope: Mapping[str, Value], largest: int, turns: Iterator[int]
) -> Callable[..., Any]:
    most = MOST_TURNS if largest >= LARGEST_RESULT else _TURNS_OF_A_SMALL_MODEL

    def kernel(*inputs: Value) -> list[Value]:
        if next(turns) > most:
            raise BeyondLimit(f"it runs past the limit of {most:,} turns")
        own: dict[str, Value] = {name: Tensor.of(stored) for name, stored in graph.initializers.items()}
        values: ChainMap[str, Value] = ChainMap(own | dict(zip(graph.inputs, inputs)), scope)  # type: ignore[arg-type]
        _evaluate_nodes(graph, model, values, largest, turns)
        for name, declared in (*graph.inputs.items(), *graph.outputs.items()):
            _check_declared(name, values[name], declared, {})
        return [values[name] for name in graph.outputs]

    return kernel

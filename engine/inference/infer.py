"""Shape inference: the dtype and symbolic shape of every value, and the content of small integer tensors."""

import itertools
from collections import ChainMap, deque
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InvalidModel, Undefined, UnknownShape, UnsupportedModel, require
from ..ir.dims import (
    FRESH_NAME,
    FRESH_PREFIX,
    LONGEST_FORMULA,
    Dim,
    Expr,
    fresh,
    implied_floors,
    is_fresh,
    is_signed,
    substitute,
    symbol,
)
from ..ir.dtypes import DType
from ..ir.graph import (
    Graph,
    MapType,
    Model,
    Node,
    OptionalType,
    SequenceType,
    StoredTensor,
    TensorType,
    ValueType,
    element_type,
)
from ..ir.signatures import Signature, type_string
from ..registry import call, resolve
from .content import with_content
from .nonconforming import readings, reshaped

_MOST_RESTARTS = 4


@dataclass
class Inference:
    types: dict[str, ValueType] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """For each value with an unknown rank or a dim known only at run time: where that began, and why."""
    floors: dict[str, int] = field(default_factory=dict)
    """Input dims that the graph needs to be at least this large."""
    nonconforming: dict[Node, str] = field(default_factory=dict)
    """The nodes that were read as runtimes read them, with what the specification says against them."""


def infer(model: Model, *, is_lenient: bool = False, assumed: Mapping[str, int] | None = None) -> Inference:
    """Trusts the declared inputs, the least lengths that are `assumed`, and nothing else that the model declares.

    If lenient, it reads a node that bends the specification as runtimes do, and goes on past an undefined one.

    A length such as 2*n - 1 shows that n >= 1 in every valid run, which makes many formulas far simpler. So on
    meeting one, inference starts again with that knowledge.
    """
    floors = dict(assumed or {})
    for restarts in itertools.count():
        result = Inference(floors=floors)
        inputs = {name: _with_floors(declared, floors) for name, declared in model.graph.inputs.items()}
        dims = _infer_graph(
            replace(model.graph, inputs=inputs),
            model,
            result.types,
            result.reasons,
            result.nonconforming if is_lenient else None,
        )
        implied = (implied_floors(dim) for dim in dims if restarts < _MOST_RESTARTS)
        if not (found := next(filter(None, implied), None)):
            break
        floors |= found
    return result


def valid_nodes(model: Model) -> int:
    """How many nodes come before the first that is provably invalid."""
    types: dict[str, ValueType] = {}
    try:
        deque(_infer_graph(model.graph, model, types, {}, {}), maxlen=0)
    except InvalidModel:
        return next((at for at, node in enumerate(model.graph.nodes) if types.keys().isdisjoint(node.outputs)), 0)
    return len(model.graph.nodes)


def _with_floors(declared: ValueType, floors: Mapping[str, int]) -> ValueType:
    if not floors or not isinstance(declared, TensorType) or declared.dims is None:
        return declared
    bindings = {name: symbol(name, least) for name, least in floors.items()}
    return replace(declared, dims=tuple(substitute(dim, bindings) for dim in declared.dims))


def _infer_graph(
    graph: Graph,
    model: Model,
    types: MutableMapping[str, ValueType],
    reasons: dict[str, str],
    nonconforming: dict[Node, str] | None = None,
) -> Iterator[Expr]:
    """Fills `types` and `reasons` as it is iterated, and yields each new formula that is the length of something."""
    for name, declared in graph.inputs.items():
        types[name] = declared
        if not is_settled(declared):
            reasons[name] = f"input {name!r} does not declare its whole type"
    for name, stored in graph.initializers.items():
        # An initializer that is also an input is only a default.
        if name not in graph.inputs:
            types[name] = TensorType(stored.dtype, tuple(stored.shape), stored)
    own = {*graph.inputs, *graph.initializers}
    stand_ins: dict[Dim, Dim] = {}
    origins: dict[str, str] = {}
    counted: dict[tuple[str, ...], list[ValueType]] = {}
    for node in graph.nodes:
        for name in node.inputs:
            if name and name not in types:
                raise InvalidModel(f"{node}: its input {name!r} is not defined before it")
        inputs = [types[name] if name else None for name in node.inputs]
        try:
            outputs, why = _infer_with_content(node, model, inputs, types, nonconforming)
        except UnsupportedModel as error:
            outputs, why = [TensorType()] * len(node.outputs), str(error)
        if node.op == "NonZero":
            # Exporters repeat it for each use of one mask, and its count is the same every time.
            outputs = counted.setdefault(node.inputs, outputs)
        for name, output in zip(node.outputs, outputs):
            if not name:
                continue
            if name in own:
                raise InvalidModel(f"{node}: its output {name!r} is already defined")
            own.add(name)
            if isinstance(output, TensorType) and output.dims:
                for dim in output.dims:
                    if isinstance(dim, Expr) and dim not in stand_ins:
                        stand_ins[dim] = fresh() if len(str(dim)) > LONGEST_FORMULA or is_signed(dim) else dim
                        why = "a formula grew too long" if len(str(dim)) > LONGEST_FORMULA else why
                        yield dim
                output = TensorType(output.dtype, tuple(stand_ins.get(dim, dim) for dim in output.dims), output.known)
            types[name] = output
            if not is_settled(output):
                unknowns = FRESH_NAME.findall(str(output))
                earlier = [*map(origins.get, unknowns), *map(reasons.get, node.reads)]
                reasons[name] = next(filter(None, earlier), f"{node}: {why or _why_unsettled(node, graph)}")
                origins.update((unknown, reasons[name]) for unknown in unknowns if unknown not in origins)
    for name in graph.outputs:
        require(name in types, f"no node gives the output {name!r}")


def _infer_with_content(
    node: Node,
    model: Model,
    inputs: list[ValueType | None],
    scope: Mapping[str, ValueType],
    nonconforming: dict[Node, str] | None,
) -> tuple[list[ValueType], str]:
    """It is lenient if there is a table for bent nodes."""
    try:
        outputs, why = infer_node(node, model, inputs, scope)
        return with_content(node, model, inputs, outputs), why
    except InvalidModel as error:
        if nonconforming is None:
            raise
        for shapes in readings(node, inputs):
            with suppress(InvalidModel):
                read = _infer_with_content(node, model, reshaped(inputs, shapes), scope, None)
                nonconforming[node] = str(error)
                return read
        if isinstance(error, Undefined):
            return [TensorType()] * len(node.outputs), str(error).removeprefix(f"{node}: ")
        raise


def _why_unsettled(node: Node, graph: Graph) -> str:
    for name in node.inputs[1:]:
        stored = graph.initializers.get(name)
        if stored is not None and name in graph.inputs:
            return f"initializer {name!r} is also an input, so a feed may replace it"
        if isinstance(stored, StoredTensor) and stored.is_external:
            return f"the external data of {name!r} is not at hand"
    return "a dim depends on the data"


def is_settled(value_type: ValueType) -> bool:
    """Whether the dtype is known and every dim is a formula in the input dims."""
    element = element_type(value_type)
    return element.dtype is not None and element.dims is not None and not any(map(is_fresh, element.dims))


def infer_node(
    node: Node, model: Model, inputs: Sequence[ValueType | None], scope: Mapping[str, ValueType]
) -> tuple[list[ValueType], str]:
    """The types of a node's outputs and, if the rule gave up, why. `scope` holds what subgraphs may capture."""
    why = ""
    try:
        operator, declared = resolve(node, model)
        bound = declared.check(node, inputs)
        subgraphs = {
            name: _subgraph_rule(value, model, scope)
            for name, value in node.attributes.items()
            if isinstance(value, Graph)
        }
        try:
            result = call(operator.shape, node, declared, inputs, subgraphs)
        except UnknownShape as unknown:
            result, why = [TensorType()] * len(node.outputs), str(unknown)
        results = result if isinstance(result, list) else [result]
        if len(results) < len(node.outputs):
            raise InvalidModel(f"{len(node.outputs)} outputs, but these inputs and attributes give {len(results)}")
        return [_typed(results[position], position, declared, bound) for position in range(len(node.outputs))], why
    except InvalidModel as error:
        raise type(error)(f"{node}: {FRESH_NAME.sub(FRESH_PREFIX, str(error))}") from None


def _typed(result: Any, position: int, declared: Signature, bound: Mapping[str, DType]) -> ValueType:
    """Completes what a rule returned, a shape or a type, with the dtype that the signature implies."""
    parameter = declared.output(position)
    if isinstance(result, SequenceType | OptionalType | MapType) or (
        isinstance(result, TensorType) and result.dtype is not None
    ):
        text = type_string(result)
        if text is not None and text not in declared.types[parameter.type]:
            raise InvalidModel(f"output {parameter.name} cannot be a {text}")
        return result
    allowed = declared.dtypes[parameter.type]
    dtype = allowed[0] if len(allowed) == 1 else bound.get(parameter.type)
    return replace(result, dtype=dtype) if isinstance(result, TensorType) else TensorType(dtype, result)


def _subgraph_rule(graph: Graph, model: Model, scope: Mapping[str, ValueType]) -> Callable[..., list[ValueType]]:
    def rule(*inputs: ValueType, blind: bool = False) -> list[ValueType]:
        """If `blind`, the graph is told only the dtypes of the tensors that it captures."""
        if len(inputs) != len(graph.inputs):
            raise InvalidModel(f"a subgraph takes {len(graph.inputs)} inputs, but gets {len(inputs)}")
        types: ChainMap[str, ValueType] = ChainMap({}, scope)  # type: ignore[arg-type]
        for name in graph.captures if blind else ():
            if isinstance(captured := scope.get(name), TensorType):
                types[name] = TensorType(captured.dtype)
        # A subgraph may never run, so its lengths say nothing of the input dims.
        deque(_infer_graph(replace(graph, inputs=dict(zip(graph.inputs, inputs))), model, types, {}), maxlen=0)
        return [types[name] for name in graph.outputs]

    return rule

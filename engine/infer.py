"""Shape inference: the dtype and symbolic shape of every value, and the content of small integer tensors."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .dims import FRESH_PREFIX, Expr, bounds, names
from .dtypes import BOOL, INT64, INTEGERS, STRING, Array, DType, limits
from .errors import InvalidModel, UnknownShape, UnsupportedModel, require
from .graph import Graph, Model, Node, OptionalType, SequenceType, TensorType, ValueType, element_type
from .registry import Operator, call, parameter_names, resolve
from .signatures import Signature, type_string
from .tensor import Tensor

CONTENT_LIMIT = 256
"""Content is followed only through tensors of at most this many elements: shapes, not weights."""


@dataclass
class Inference:
    types: dict[str, ValueType] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """For each value with an unknown rank or a dim known only at run time: where that began, and why."""


def infer(model: Model) -> Inference:
    """Trusts the declared inputs and nothing else that the model declares."""
    result = Inference()
    _infer_graph(model.graph, model, result.types, result.reasons)
    return result


def _infer_graph(graph: Graph, model: Model, types: MutableMapping[str, ValueType], reasons: dict[str, str]) -> None:
    for name, declared in graph.inputs.items():
        types[name] = declared
        if not is_settled(declared):
            reasons[name] = f"input {name!r} does not name all its dims"
    for name, stored in graph.initializers.items():
        # An initializer that is also an input is only a default.
        if name not in graph.inputs:
            types[name] = TensorType(stored.dtype, tuple(stored.shape), stored)
    for node in graph.nodes:
        for name in node.inputs:
            if name and name not in types:
                raise InvalidModel(f"{node}: its input {name!r} is not defined before it")
        inputs = [types[name] if name else None for name in node.inputs]
        try:
            outputs, why = infer_node(node, model, inputs, types)
            outputs = _with_content(node, model, inputs, outputs)
        except UnsupportedModel as error:
            outputs, why = [TensorType()] * len(node.outputs), str(error)
        for name, output in zip(node.outputs, outputs):
            if name:
                types[name] = output
                if not is_settled(output):
                    inherited = next((reasons[source] for source in node.inputs if source in reasons), None)
                    reasons[name] = inherited or f"{node}: {why or 'a dim depends on the data'}"


def is_settled(value_type: ValueType) -> bool:
    """Whether the dtype is known and every dim is a formula in the input dims."""
    element = element_type(value_type)
    if element.dtype is None or element.dims is None:
        return False
    symbolic = (dim for dim in element.dims if isinstance(dim, Expr))
    return not any(name.startswith(FRESH_PREFIX) for dim in symbolic for name in names(dim))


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
        raise type(error)(f"{node}: {error}") from None


def _typed(result: Any, position: int, declared: Signature, bound: Mapping[str, DType]) -> ValueType:
    """Completes what a rule returned, a shape or a type, with the dtype that the signature implies."""
    parameter = declared.output(position)
    if isinstance(result, SequenceType | OptionalType) or (isinstance(result, TensorType) and result.dtype is not None):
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
        _infer_graph(replace(graph, inputs=dict(zip(graph.inputs, inputs))), model, types, {})
        for name in graph.outputs:
            require(name in types, f"no node gives the output {name!r}")
        return [types[name] for name in graph.outputs]

    return rule


def _is_small(value_type: ValueType) -> bool:
    if not isinstance(value_type, TensorType) or value_type.dims is None or value_type.dtype is None:
        return False
    size = 1
    for dim in value_type.dims:
        if not isinstance(dim, int):
            return False
        size *= dim
    return size <= CONTENT_LIMIT


def _with_content(
    node: Node, model: Model, inputs: Sequence[ValueType | None], outputs: list[ValueType]
) -> list[ValueType]:
    operands = [operand for operand in inputs if isinstance(operand, TensorType) and operand.known is not None]
    results = [output for output in outputs if isinstance(output, TensorType) and output.known is None]
    if len(operands) < len(inputs) - inputs.count(None) or len(results) < len(outputs) or node.subgraphs:
        return outputs
    if not all(map(_is_small, (*operands, *results))) or any(operand.content is None for operand in operands):
        return outputs
    operator, declared = resolve(node, model)
    tensors = [operand if isinstance(operand, TensorType) else None for operand in inputs]
    try:
        with np.errstate(all="ignore"):
            contents = _fold(node, operator, declared, tensors, results)
    except (InvalidModel, UnsupportedModel):
        return outputs
    return [replace(result, known=content) for result, content in zip(results, contents)] or outputs


def _is_symbolic(operand: TensorType | None) -> bool:
    return operand is not None and operand.dtype != STRING and np.asarray(operand.known).dtype == object


def _fold(
    node: Node,
    operator: Operator,
    declared: Signature,
    inputs: Sequence[TensorType | None],
    results: Sequence[TensorType],
) -> list[Array | None]:
    symbolic = [position for position, operand in enumerate(inputs) if _is_symbolic(operand)]
    if symbolic and operator.content:
        return [_fold_elementwise(node, operator.content, declared, inputs, results[0])]
    if symbolic == [0] and operator.reduces:
        return [_simplest(np.asarray(call(operator.reduces, node, declared, inputs), object), results[0])]
    if operator.kernel is None or any(position not in operator.moves for position in symbolic):
        return []
    # Symbolic elements ride through a moving kernel as objects, the way strings do.
    tensors = [
        operand
        and (Tensor(operand.content, STRING) if symbolic and at in operator.moves else Tensor.of(operand.content))
        for at, operand in enumerate(inputs)
    ]
    extras = {"output_shape": results[0].dims} if "output_shape" in parameter_names(operator.kernel) else {}
    computed = call(operator.kernel, node, declared, tensors, extras)
    return [
        _simplest(tensor.value, result) if symbolic else tensor.plain() if tensor.is_exact else None
        for tensor, result in zip(computed if isinstance(computed, list) else [computed], results)
    ]


def _fold_elementwise(
    node: Node,
    content: Callable[..., Any],
    declared: Signature,
    inputs: Sequence[TensorType | None],
    result: TensorType,
) -> Array | None:
    if any(operand is None or operand.dtype not in (*INTEGERS, BOOL) for operand in (*inputs, result)):
        return None

    def element(*entries: Any) -> Any:
        return call(content, node, declared, [entry if isinstance(entry, Expr) else int(entry) for entry in entries])

    arrays = [np.asarray(operand.known, object) for operand in inputs if operand]
    return _simplest(np.asarray(np.frompyfunc(element, len(arrays), 1)(*arrays), object), result)


def _simplest(content: Array, result: TensorType) -> Array | None:
    """Symbolic content as a plain array once no formula is left in it; None if it may not fit the dtype."""
    assert result.dtype is not None
    low, high = limits(result.dtype)
    for entry in content.flat:
        least, most = bounds(entry)
        # A dim is taken to fit in 32 bits, as every model that casts one to int32 assumes.
        roomy = isinstance(entry, Expr) and result.dtype.itemsize >= 4
        if result.dtype != BOOL and ((least < low and not (roomy and low)) or (most > high and not roomy)):
            return None
    return content if any(isinstance(entry, Expr) for entry in content.flat) else content.astype(result.dtype)


def shape_content(dims: Sequence[Any]) -> Array:
    """Dims as the content of an int64 tensor."""
    return np.array(dims, INT64 if all(isinstance(dim, int) for dim in dims) else object)

"""Follows the elements of small tensors through a graph, as numbers or as formulas. Shapes are computed from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InvalidModel, UnsupportedModel
from ..ir.dims import LONGEST_FORMULA, Expr, bounds
from ..ir.dtypes import BOOL, INT64, INTEGERS, STRING, Array, limits
from ..ir.graph import Model, Node, TensorType, ValueType
from ..ir.signatures import Signature
from ..numerics.tensor import Tensor
from ..registry import EVERY_INPUT, Operator, call, parameter_names, resolve
from .rules import entries

CONTENT_LIMIT = 256
"""Content is followed only through tensors of at most this many elements: shapes, not weights."""


def _is_small(value_type: ValueType) -> bool:
    if not isinstance(value_type, TensorType) or value_type.dims is None or value_type.dtype is None:
        return False
    size = 1
    for dim in value_type.dims:
        if not isinstance(dim, int):
            return False
        size *= dim
    return size <= CONTENT_LIMIT


def with_content(
    node: Node, model: Model, inputs: Sequence[ValueType | None], outputs: list[ValueType]
) -> list[ValueType]:
    """The outputs, with their content where it follows from that of the inputs."""
    results = [output for output in outputs if isinstance(output, TensorType) and output.known is None]
    operands = [operand for operand in inputs if isinstance(operand, TensorType)]
    if len(results) < len(outputs) or len(operands) < sum(operand is not None for operand in inputs):
        return outputs
    if not all(map(_is_small, (*results, *operands))) or node.subgraphs:
        return outputs
    operator, declared = resolve(node, model)
    tensors = [operand if isinstance(operand, TensorType) else None for operand in inputs]
    if missing := sum(operand.content is None for operand in operands):
        # A shape is often joined from known dims and ones that only the data can tell.
        if operator.moves is not EVERY_INPUT or missing == len(operands) or results[0].dtype != INT64:
            return outputs
        tensors = [_with_names(operand) if operand.content is None else operand for operand in operands]
    try:
        with np.errstate(all="ignore"):
            contents = _fold(node, operator, declared, tensors, results)
    except (InvalidModel, UnsupportedModel):
        return outputs
    return [replace(result, known=content) for result, content in zip(results, contents)] or outputs


def _with_names(operand: TensorType) -> TensorType:
    shape: Any = operand.shape
    return replace(operand, known=np.array(entries(operand), object).reshape(shape))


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
    if any(position not in operator.moves for position in symbolic):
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

    def element(*numbers: Any) -> Any:
        return call(content, node, declared, [entry if isinstance(entry, Expr) else int(entry) for entry in numbers])

    arrays = [np.asarray(operand.known, object) for operand in inputs if operand]
    return _simplest(np.asarray(np.frompyfunc(element, len(arrays), 1)(*arrays), object), result)


def _simplest(content: Array, result: TensorType) -> Array | None:
    """Symbolic content as a plain array once no formula is left in it; None if it may not fit the dtype."""
    assert result.dtype is not None
    low, high = limits(result.dtype)
    for entry in content.flat:
        least, most = bounds(entry)
        if least > high or most < low or len(str(entry)) > LONGEST_FORMULA:
            return None
        # A dim is taken to fit in 32 bits, as every model that casts one to int32 assumes.
        roomy = isinstance(entry, Expr) and result.dtype.itemsize >= 4
        if result.dtype != BOOL and ((least < low and not (roomy and low)) or (most > high and not roomy)):
            return None
    return content if any(isinstance(entry, Expr) for entry in content.flat) else content.astype(result.dtype)


def shape_content(dims: Sequence[Any]) -> Array:
    """Dims as the content of an int64 tensor."""
    return np.array(dims, INT64 if all(isinstance(dim, int) for dim in dims) else object)

"""Tells what a runtime lacks from what it gets wrong."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx

# The usual ways to say it. A failed assertion, or a claim that the model is invalid, is none of them.
_LACKS = (
    r"(?i:unsupported|not (yet |currently )?(supported|implemented)|(does not|doesn't) (yet |currently )?support"
    r"|only supports?|supports? only|\bonly\b[^.\n]{0,80}\bsupported)"
)

# Python and NumPy use the same words for a runtime's own slips.
_SLIPS = (
    r"unsupported (operand type|format)|not supported (between|for the input types)|object (does not|doesn't) support"
)


@contextmanager
def declared_limits(*phrases: str) -> Iterator[None]:
    """Turns an error in which the runtime says what it lacks, or one of these expressions, into NotImplementedError."""
    try:
        yield
    except NotImplementedError:
        raise
    except Exception as error:
        is_slip = isinstance(error, (AttributeError, LookupError, NameError)) or re.search(_SLIPS, str(error))
        if re.search("|".join([_LACKS, *phrases]), str(error)) and not is_slip:
            raise NotImplementedError(str(error)) from None
        raise


def is_numpys(dtype: Any) -> bool:
    return bool(dtype.type.__module__ == "numpy")


def array_dtype(code: int) -> Any:
    """The dtype of an ONNX element type. Before 1.19, onnx gave stand-ins for those that NumPy lacks."""
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    if code >= onnx.TensorProto.BFLOAT16 and is_numpys(dtype):
        raise NotImplementedError(f"onnx {onnx.__version__} has no arrays of element type {code}")
    return dtype


def tensor_type(declared: onnx.TypeProto) -> Any:
    """Of a tensor, or of those inside a sequence or an optional."""
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return tensor_type(getattr(declared, kind).elem_type)
    if kind == "map_type":
        return tensor_type(declared.map_type.value_type)
    return declared.tensor_type


def fed_inputs(model: onnx.ModelProto) -> list[Any]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def refuse_overrides(model: onnx.ModelProto, feeds: dict[str, Any]) -> None:
    """Refuses a value for an input that has an initializer, which this runtime would drop without a word."""
    for tensor in model.graph.initializer:
        if tensor.name in feeds:
            raise NotImplementedError(f"it cannot be fed the input {tensor.name!r}, which has an initializer")


def require_passable(model: onnx.ModelProto, passes: Callable[[Any], bool], *, containers: bool = False) -> None:
    """Refuses a model with an input or output that the runtime's Python binding has no way to pass."""
    for value in [*fed_inputs(model), *model.graph.output]:
        kind, code = value.type.WhichOneof("value"), tensor_type(value.type).elem_type
        if kind not in (None, "tensor_type") and not containers:
            raise NotImplementedError(f"its Python binding cannot pass a value of {kind}")
        if code and not passes(array_dtype(code)):
            raise NotImplementedError(f"its Python binding cannot pass {onnx.TensorProto.DataType.Name(code)} tensors")


def nodes_of(graph: Any) -> Iterator[Any]:
    """Those of subgraphs included."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)

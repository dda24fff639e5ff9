"""A model in ONNX's text form, such that `onnx.parser` reads it back."""

import math
import re
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, TensorProto, numpy_helper

from .sparse import densified

_BRIEF_ELEMENTS = 64
# onnx's printer writes "..." for the elements of these, and its parser takes them as packed bytes.
_PACKED = (TensorProto.UINT4, TensorProto.INT4, TensorProto.FLOAT4E2M1, TensorProto.UINT2, TensorProto.INT2)
_UNREADABLE = (TensorProto.COMPLEX64, TensorProto.COMPLEX128)
_DISGUISE = 7 * 10**17
"""A packed tensor is printed as int32, with this and its type's code as a first dim."""


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("t"):
            yield attribute.t
        yield from _tensors(attribute.g) if attribute.HasField("g") else ()


def _is_unreadable(tensor: TensorProto) -> bool:
    is_narrower = onnx.TensorProto.DataType.Name(tensor.data_type).startswith("FLOAT6")
    return (
        is_narrower or tensor.data_type in _UNREADABLE or (tensor.data_type == TensorProto.STRING and 0 in tensor.dims)
    )


def _leave_out(graph: GraphProto, most: float) -> list[str]:
    """Turns the constants that are too large, or that have no text form, into inputs."""
    literals = [node for node in graph.node if node.op_type == "Constant" and node.attribute[0].HasField("t")]
    constants = [(each.name, each, graph.initializer, each) for each in graph.initializer]
    constants += [(node.output[0], node.attribute[0].t, graph.node, node) for node in literals]  # type: ignore[misc]
    names, declared = [], {each.name for each in graph.input}
    for name, tensor, holder, item in constants:
        if math.prod(tensor.dims) > most or _is_unreadable(tensor):
            names.append(name)
            if name not in declared:
                graph.input.append(onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
            holder.remove(item)
    return names


def _undisguised(match: re.Match[str]) -> str:
    name = TensorProto.DataType.Name(int(match[1]) - _DISGUISE).lower()
    return f"{name}[{match[2]}]" if match[2] else name


def model_text(model: ModelProto, *, brief: bool = False) -> str:
    """With `brief`, large constants are shown as inputs, and a comment says so."""
    shown = ModelProto()
    shown.CopyFrom(model)
    # onnx's printer would leave them out without a word.
    sparse = [each.values.name for each in model.graph.sparse_initializer]
    shown.graph.initializer.extend(map(densified, model.graph.sparse_initializer))
    left_out = _leave_out(shown.graph, _BRIEF_ELEMENTS if brief else math.inf)
    for tensor in (each for each in _tensors(shown.graph) if each.data_type in _PACKED):
        packed = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
        dims = [_DISGUISE + tensor.data_type, *tensor.dims]
        tensor.CopyFrom(TensorProto(name=tensor.name, data_type=TensorProto.INT32, dims=dims, int32_data=list(packed)))
    text = re.sub(r"int32\[(70{15}\d\d),?([\d,]*)\]", _undisguised, onnx.printer.to_text(shown))
    note = f"# Constants in model.onnx, shown as inputs: {' '.join(map(ascii, left_out))}\n" if left_out else ""
    note += f"# Sparse in model.onnx, shown as dense: {' '.join(map(ascii, sparse))}\n" if sparse else ""
    return note + re.sub(r"(?m) +$", "", text).rstrip() + "\n"


def _essence(model: ModelProto) -> tuple[str, list[object]]:
    arrays = [np.asarray(numpy_helper.to_array(each)) for each in _tensors(model.graph)]
    contents = [each.tolist() if each.dtype == object else each.tobytes() for each in arrays]
    return model_text(model), [*contents, len(model.graph.sparse_initializer)]


def parsed_back(text: str, model: ModelProto) -> ModelProto | None:
    """What the text parses to, if that is the whole model."""
    try:
        parsed = onnx.parser.parse_model(text)
        return parsed if _essence(parsed) == _essence(model) else None
    # The parser refuses in several ways, and a tensor of the wrong length in yet others.
    except Exception:
        return None

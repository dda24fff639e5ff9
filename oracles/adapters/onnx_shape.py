"""The onnx package's shape inference, in strict mode and with data propagation."""

from collections.abc import Callable
from typing import Any

import onnx

from .limits import array_dtype, nodes_of, tensor_type


def version() -> str:
    return onnx.__version__


def max_opset() -> int:
    return onnx.defs.onnx_opset_version()


def _withhold_answers(model: onnx.ModelProto) -> None:
    """Inference takes a declared type for granted wherever it finds none itself."""
    for output in model.graph.output:
        if any(output.name in node.output for node in model.graph.node):
            output.ClearField("type")
    del model.graph.value_info[:]
    for node in nodes_of(model.graph):
        for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            del graph.value_info[:]
            for output in graph.output:
                if any(output.name in inner.output for inner in graph.node):
                    tensor_type(output.type).ClearField("shape")


def _claim(inferred: onnx.TypeProto, lengths: dict[str, int]) -> dict[str, Any]:
    tensor = inferred.tensor_type
    dtype = array_dtype(tensor.elem_type).name.replace("object", "string") if tensor.elem_type else None
    dims = [dim.dim_value if dim.HasField("dim_value") else lengths.get(dim.dim_param) for dim in tensor.shape.dim]
    return {"dtype": dtype, "shape": dims if tensor.HasField("shape") else None}


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    local = {(function.domain, function.name) for function in proto.functions}
    for node in nodes_of(proto.graph):
        if not onnx.defs.has(node.op_type, node.domain) and (node.domain, node.op_type) not in local:
            raise NotImplementedError(f"onnx has no schema for {node.op_type}")
    _withhold_answers(proto)
    graph = onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True, data_prop=True).graph
    types = {value.name: value.type for value in [*graph.value_info, *graph.output] if value.type.WhichOneof("value")}

    def run(feeds: dict[str, Any]) -> list[Any]:
        lengths = {
            dim.dim_param: length
            for value in proto.graph.input
            if value.name in feeds and value.type.HasField("tensor_type")
            for dim, length in zip(value.type.tensor_type.shape.dim, feeds[value.name].shape)
            if dim.dim_param
        }
        return [_claim(types.get(value.name, value.type), lengths) for value in graph.output]

    return run

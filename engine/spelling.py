"""The ways in which exporters write one and the same model."""

import numpy as np
from onnx import GraphProto, ModelProto, helper, numpy_helper

from .inference.infer import infer
from .ir.dims import fresh
from .ir.dtypes import COMMON, from_code
from .ir.graph import Model, Spelling, TensorType
from .ir.proto import to_proto, write_type


def spelled(model: Model) -> ModelProto:
    """`to_proto`, in the model's own spelling."""
    proto = to_proto(model)
    graph = proto.graph
    if Spelling.TYPED_FIELDS in model.spelling:
        for tensor in (each for each in graph.initializer if from_code(each.data_type) in COMMON):
            array = np.asarray(numpy_helper.to_array(tensor))
            tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, array.shape, array.ravel()))
    if Spelling.INITIALIZERS_AS_INPUTS in model.spelling:
        constants = (each for each in graph.initializer if each.name not in model.graph.inputs)
        graph.input.extend([helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in constants])
    if Spelling.VALUE_INFO in model.spelling:
        types = infer(model).types
        for name in (
            name for node in model.graph.nodes for name in node.outputs if name not in ("", *model.graph.outputs)
        ):
            if isinstance(found := types[name], TensorType) and found.dtype is not None and found.dims is not None:
                dims = tuple(dim if isinstance(dim, int) else fresh() for dim in found.dims)
                write_type(graph.value_info.add(name=name).type, TensorType(found.dtype, dims), anonymous=True)
    if Spelling.OUTPUT_TWICE in model.spelling:
        _list_twice(graph)
    return proto


def _list_twice(graph: GraphProto) -> None:
    """A graph keeps its outputs by name, so a last Identity stands for the second mention."""
    last, outputs = graph.node[-1], {each.name: each for each in graph.output}
    if last.op_type == "Identity" and last.input[0] in outputs and last.output[0] in outputs and len(graph.node) > 1:
        outputs[last.output[0]].CopyFrom(outputs[last.input[0]])
        del graph.node[-1]


def spelling_of(proto: ModelProto) -> Spelling:
    graph = proto.graph
    typed = (each for each in graph.initializer if from_code(each.data_type) in COMMON and 0 not in each.dims)
    found = {
        Spelling.TYPED_FIELDS: any(not each.raw_data for each in typed),
        Spelling.INITIALIZERS_AS_INPUTS: {each.name for each in graph.input}
        & {each.name for each in graph.initializer},
        Spelling.VALUE_INFO: graph.value_info,
        Spelling.OUTPUT_TWICE: len({each.name for each in graph.output}) < len(graph.output),
    }
    return Spelling(sum(form.value for form, is_found in found.items() if is_found))

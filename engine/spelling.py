"""The ways in which exporters write one and the same model."""

from dataclasses import replace
from os import PathLike

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from .errors import require
from .facts import facts
from .inference.infer import infer
from .ir.dims import fresh
from .ir.dtypes import COMMON, from_code
from .ir.graph import Graph, Model, Spelling, TensorType
from .ir.proto import from_proto, to_proto, write_type
from .ir.sparse import densified, sparsified
from .nesting import BODIES, body_forms, function_forms, into_body, into_functions, out_of_body

LEVELS = Spelling.BASIC_LEVEL | Spelling.EXTENDED_LEVEL | Spelling.LAYOUT_LEVEL
MODES = (
    Spelling.SAVED_AND_RELOADED
    | Spelling.ORT_FORMAT
    | Spelling.EXTERNAL_DATA
    | Spelling.BOUND_OUTPUTS
    | Spelling.CONCURRENT_CALLS
)
WRAPPERS = Spelling.LOCAL_FUNCTIONS | Spelling.INSIDE_IF | Spelling.INSIDE_LOOP | Spelling.INSIDE_SCAN | MODES
"""The spellings under which a runtime words its errors in other ways."""
STRUCTURES = (
    WRAPPERS
    | Spelling.NESTED_FUNCTIONS
    | Spelling.FUNCTION_OVERLOADS
    | Spelling.ATTRIBUTE_REFERENCES
    | Spelling.FUNCTION_OPSETS
    | Spelling.SPARSE_CONSTANTS
)
_SESSION_KEY = "opdiff.session"
_FIRST_OPSET_WITH_SPARSE_CONSTANTS = 11


def _sparse_operands(graph: Graph) -> set[str]:
    return {node.inputs[0] for node in graph.walk() if facts(node.op).takes_sparse}


def check_sparse_operands(graph: Graph) -> None:
    """Only an initializer of the main graph can be written as a sparse tensor, and nothing else may read it then."""
    for name in _sparse_operands(graph):
        is_stored = name in graph.initializers and name not in (*graph.inputs, *graph.outputs)
        dense = (each for node in graph.walk() for each in node.inputs[facts(node.op).takes_sparse :])
        require(is_stored and all(graph.initializers[name].shape) and name not in dense, f"{name} cannot be sparse")


def spelled(model: Model) -> ModelProto:
    """`to_proto`, in the model's own spelling."""
    proto = to_proto(model)
    graph, sparse = proto.graph, _sparse_operands(model.graph)
    for at, tensor in enumerate([each for each in graph.initializer if each.name in sparse]):
        graph.sparse_initializer.append(sparsified(tensor, by_coordinates=bool((at + len(graph.node)) % 2)))
        graph.initializer.remove(tensor)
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
    if Spelling.UNNAMED_DIMS in model.spelling:
        for dim in (dim for each in graph.input for dim in each.type.tensor_type.shape.dim):
            dim.ClearField("dim_param")
    if Spelling.SPARSE_CONSTANTS in model.spelling and model.opsets.get("", 0) >= _FIRST_OPSET_WITH_SPARSE_CONSTANTS:
        _make_sparse(graph)
    if Spelling.LOCAL_FUNCTIONS in model.spelling:
        into_functions(proto, model.spelling)
    elif op := next((op for form, op in BODIES.items() if form in model.spelling), None):
        into_body(proto, op)
    if session := model.spelling & (LEVELS | MODES):
        proto.metadata_props.add(key=_SESSION_KEY, value=" ".join(str(form.name).lower() for form in session))
    return proto


def _make_sparse(graph: GraphProto) -> None:
    """They become Constant nodes, since onnx's checker lets no standard operator read a sparse initializer."""
    inputs = {each.name for each in graph.input}
    for at, tensor in enumerate(list(graph.initializer)):
        is_plain = from_code(tensor.data_type) in COMMON and tensor.data_type != TensorProto.BFLOAT16
        if is_plain and min(tensor.dims, default=0) and tensor.name not in inputs:
            sparse = sparsified(tensor, by_coordinates=bool(at % 2))
            graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], sparse_value=sparse))
            graph.initializer.remove(tensor)


def _sparse_constants(graph: GraphProto) -> list[NodeProto]:
    constants = (node for node in graph.node if node.op_type == "Constant" and len(node.output) == 1)
    return [node for node in constants if [each.name for each in node.attribute] == ["sparse_value"]]


def read(proto: ModelProto, folder: PathLike[str] | None = None) -> Model:
    """The reverse of `spelled`: returns the plain model, which notes how it was spelled."""
    spelling, plain = spelling_of(proto), proto
    if spelling & Spelling.SPARSE_CONSTANTS or any(form in spelling for form in BODIES):
        plain = ModelProto()
        plain.CopyFrom(proto)
        out_of_body(graph := plain.graph)
        outputs = {each.name for each in graph.output}
        for node in (each for each in _sparse_constants(graph) if each.output[0] not in outputs):
            graph.initializer.append(densified(node.attribute[0].sparse_tensor))
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
    return replace(from_proto(plain, folder), spelling=spelling)


def _list_twice(graph: GraphProto) -> None:
    """A graph keeps its outputs by name, so a last Identity stands for the second mention."""
    last, outputs = graph.node[-1], {each.name: each for each in graph.output}
    if last.op_type == "Identity" and last.input[0] in outputs and last.output[0] in outputs and len(graph.node) > 1:
        outputs[last.output[0]].CopyFrom(outputs[last.input[0]])
        del graph.node[-1]


def spelling_of(proto: ModelProto) -> Spelling:
    graph = proto.graph
    typed = (each for each in graph.initializer if from_code(each.data_type) in COMMON and 0 not in each.dims)
    dims = (dim for each in graph.input for dim in each.type.tensor_type.shape.dim)
    session = {word for each in proto.metadata_props if each.key == _SESSION_KEY for word in each.value.split()}
    found = {
        **function_forms(proto),
        **body_forms(proto),
        **{form: str(form.name).lower() in session for form in LEVELS | MODES},
        Spelling.UNNAMED_DIMS: not all(dim.WhichOneof("value") for dim in dims),
        Spelling.SPARSE_CONSTANTS: _sparse_constants(graph),
        Spelling.TYPED_FIELDS: any(not each.raw_data for each in typed),
        Spelling.INITIALIZERS_AS_INPUTS: {each.name for each in graph.input}
        & {each.name for each in graph.initializer},
        Spelling.VALUE_INFO: graph.value_info,
        Spelling.OUTPUT_TWICE: len({each.name for each in graph.output}) < len(graph.output),
    }
    return Spelling(sum(form.value for form, is_found in found.items() if is_found))

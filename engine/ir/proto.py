"""Converts models to and from ONNX's protobuf form."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from os import PathLike
from os.path import abspath
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from ..errors import InvalidModel
from ..limits import DEEPEST_LOOPS, DEEPEST_NESTING, BeyondLimit
from .dims import FRESH_PREFIX, Dim, fresh, symbol
from .dtypes import from_code, to_code
from .functions import LOCAL_DOMAIN, body_of
from .graph import (
    DEFAULT_DIALECT,
    ML_DOMAIN,
    Graph,
    MapType,
    Model,
    Node,
    OptionalType,
    SequenceType,
    Stored,
    StoredTensor,
    TensorType,
    ValueType,
    bare,
    domain_of,
    element_type,
    qualified,
)
from .inliner import Inliner
from .signatures import plain_attribute, signature
from .sparse import densified

DIALECT_KEY = "opdiff.dialect"
_FIRST_IR_WITH_CONSTANT_INITIALIZERS = 4
_FIRST_IR_WITH_OVERLOADS = 10


def from_proto(proto: ModelProto, folder: PathLike[str] | None = None) -> Model:
    """Local functions are inlined, but for opdiff's own, which the engine knows. `folder` has the data files."""
    inliner = Inliner(function for function in proto.functions if function.domain != LOCAL_DOMAIN)
    imports = [*(opset for function in proto.functions for opset in function.opset_import), *proto.opset_import]
    opsets = {"" if opset.domain == "ai.onnx" else opset.domain: opset.version for opset in imports}
    dialect = next((entry.value for entry in proto.metadata_props if entry.key == DIALECT_KEY), DEFAULT_DIALECT)
    graph = _read_graph(proto.graph, inliner.nodes(proto.graph.node))
    if folder:
        stored = {each.name: StoredTensor(each, abspath(folder)) for each in proto.graph.initializer}
        graph = replace(graph, initializers={**graph.initializers, **stored})
    if 0 < proto.ir_version < _FIRST_IR_WITH_CONSTANT_INITIALIZERS:
        # These versions list every initializer as an input, and runtimes take them as constants.
        graph = replace(
            graph, inputs={name: each for name, each in graph.inputs.items() if name not in graph.initializers}
        )
    _check_nesting(graph)
    return Model(graph, opsets, dialect)


def node_order(graph: GraphProto) -> list[int]:
    """Returns the places of the nodes, each after those that it reads from. A sorted graph keeps its order."""
    makers = {name: at for at, node in enumerate(graph.node) for name in node.output if name}
    order, entered = dict[int, None](), set[int]()
    waiting = list(reversed(range(len(graph.node))))
    while waiting:
        if (at := waiting[-1]) in entered:
            order.setdefault(waiting.pop())
        else:
            entered.add(at)
            sources = (makers.get(name) for name in _reads(graph.node[at]))
            waiting += [each for each in sources if each is not None and each not in entered]
    return list(order)


def _reads(node: NodeProto) -> list[str]:
    names = list(node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {name for inner in graph.node for name in inner.output}
        own.update(each.name for each in graph.input)
        names += [name for inner in graph.node for name in _reads(inner) if name not in own]
    return names


def _check_nesting(graph: Graph, depth: int = 0, loops: int = 0) -> None:
    for what, count, most in (("subgraphs", depth, DEEPEST_NESTING), ("loops", loops, DEEPEST_LOOPS)):
        if count > most:
            raise BeyondLimit(f"the model nests {what} deeper than the limit of {most}")
    for inner in (each for node in graph.nodes for each in node.subgraphs):
        _check_nesting(inner, depth + 1, loops + bool(inner.inputs))


def _read_graph(proto: GraphProto, listed: Iterable[NodeProto]) -> Graph:
    nodes = [_read_node(node) for node in listed]
    outputs: dict[str, ValueType] = {}
    for position, output in enumerate(proto.output):
        name = output.name
        if name in outputs:
            # Outputs are kept by name, so a value that is listed twice needs a second one.
            name = f"{name}__{position}"
            nodes.append(Node("Identity", (output.name,), (name,)))
        outputs[name] = read_type(output.type)
    return Graph(
        tuple(nodes),
        {value.name: read_type(value.type) for value in proto.input},
        outputs,
        {each.name: StoredTensor(each) for each in (*proto.initializer, *map(densified, proto.sparse_initializer))},
    )


def _read_node(proto: NodeProto) -> Node:
    attributes = {attribute.name: _read_attribute(attribute) for attribute in proto.attribute}
    if proto.op_type == "Constant" and list(attributes) == ["sparse_value"]:
        attributes = {"value": attributes["sparse_value"]}
    return Node(qualified(proto.domain, proto.op_type), tuple(proto.input), tuple(proto.output), attributes, proto.name)


def _read_attribute(proto: AttributeProto) -> Any:
    if proto.type == AttributeProto.GRAPH:
        return _read_graph(proto.g, proto.g.node)
    if proto.type == AttributeProto.TENSOR:
        return StoredTensor(proto.t)
    if proto.type == AttributeProto.SPARSE_TENSOR:
        return StoredTensor(densified(proto.sparse_tensor))
    if proto.type == AttributeProto.TYPE_PROTO:
        return read_type(proto.tp)
    if proto.ref_attr_name or not proto.type:
        raise InvalidModel(f"attribute {proto.name} has no value")
    return plain_attribute(helper.get_attribute_value(proto))


def read_type(proto: TypeProto) -> ValueType:
    kind = proto.WhichOneof("value")
    if kind == "map_type":
        held = element_type(read_type(proto.map_type.value_type))
        return MapType(from_code(proto.map_type.key_type), TensorType(held.dtype, ()))
    if kind == "sequence_type":
        element = read_type(proto.sequence_type.elem_type)
        if isinstance(element, MapType):
            return replace(element, is_listed=True)
        return SequenceType(element if isinstance(element, TensorType) else TensorType())
    if kind == "optional_type":
        element = read_type(proto.optional_type.elem_type)
        return element if isinstance(element, OptionalType | MapType) else OptionalType(element)
    tensor = proto.tensor_type
    dims = tuple(map(_read_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorType(from_code(tensor.elem_type) if tensor.elem_type else None, dims)


def _read_dim(proto: onnx.TensorShapeProto.Dimension) -> Dim:
    if proto.HasField("dim_value") and proto.dim_value >= 0:
        return proto.dim_value
    return symbol(proto.dim_param) if proto.dim_param not in ("", "?") else fresh()


@cache
def ir_version(opset: int, ml_opset: int = 1) -> int:
    """The oldest IR version that goes with an opset, so that old runtimes load the model."""
    rows = (row for row in helper.VERSION_TABLE if row[2] >= opset and row[3] >= ml_opset)
    oldest = min((row[1] for row in rows), default=onnx.IR_VERSION)
    return max(oldest, _FIRST_IR_WITH_CONSTANT_INITIALIZERS)


def to_proto(model: Model) -> ModelProto:
    version = ir_version(model.opsets.get("", 1), model.opsets.get(ML_DOMAIN, 1))
    proto = ModelProto(ir_version=version, producer_name="opdiff")
    for domain, version in model.opsets.items():
        proto.opset_import.add(domain=domain, version=version)
    if model.dialect != DEFAULT_DIALECT:
        proto.metadata_props.add(key=DIALECT_KEY, value=model.dialect)
    _write_graph(proto.graph, model.graph, "main", model, proto)
    return proto


def _write_graph(proto: GraphProto, graph: Graph, name: str, model: Model, root: ModelProto) -> None:
    proto.name = name
    for node in graph.nodes:
        _write_node(proto.node.add(), node, model, root)
    for field, values in ((proto.input, graph.inputs), (proto.output, graph.outputs)):
        for value_name, value_type in values.items():
            write_type(field.add(name=value_name).type, value_type, anonymous=True)
    for value_name, stored in graph.initializers.items():
        tensor = proto.initializer.add()
        tensor.CopyFrom(_tensor_proto(stored))
        tensor.name = value_name


def _tensor_proto(stored: Stored) -> TensorProto:
    return stored.proto if isinstance(stored, StoredTensor) else numpy_helper.from_array(stored)


def _write_node(proto: NodeProto, node: Node, model: Model, root: ModelProto) -> None:
    proto.op_type = bare(node.op)
    if domain := domain_of(node.op):
        proto.domain = domain
    if node.name:
        proto.name = node.name
    proto.input.extend(node.inputs)
    proto.output.extend(node.outputs)
    for name, value in node.attributes.items():
        if isinstance(value, Graph):
            _write_graph(proto.attribute.add(name=name, type=AttributeProto.GRAPH).g, value, name, model, root)
        elif isinstance(value, np.ndarray | StoredTensor):
            proto.attribute.add(name=name, type=AttributeProto.TENSOR, t=_tensor_proto(value))
        elif isinstance(value, ValueType):
            write_type(proto.attribute.add(name=name, type=AttributeProto.TYPE_PROTO).tp, value, anonymous=True)
        elif type(value) is int:
            proto.attribute.add(name=name, type=AttributeProto.INT, i=value)
        elif value == ():
            proto.attribute.add(name=name, type=_empty_list_kind(node, name, model))
        else:
            proto.attribute.append(helper.make_attribute(name, value))
    if domain == LOCAL_DOMAIN:
        _write_function(proto, node, model, root)


def _empty_list_kind(node: Node, name: str, model: Model) -> Any:
    declared = signature(node.op, model.opsets.get(domain_of(node.op), 1), model.dialect)
    return declared.attributes[name].kind if declared and name in declared.attributes else AttributeProto.INTS


def _write_function(call: NodeProto, node: Node, model: Model, root: ModelProto) -> None:
    """Each call gets an overload of its own, because the body depends on the attributes."""
    call.overload = str(len(root.functions)) if root.functions else ""
    function = root.functions.add(domain=LOCAL_DOMAIN, name=call.op_type, overload=call.overload)
    function.input.append("x")
    function.output.append("y")
    function.attribute.extend(node.attributes)
    function.opset_import.add(domain="", version=model.opsets[""])
    for inner in body_of(node, model):
        _write_node(function.node.add(), inner, model, root)
    root.ir_version = max(root.ir_version, _FIRST_IR_WITH_OVERLOADS)


def write_type(proto: TypeProto, value_type: ValueType, *, anonymous: bool = False) -> None:
    """With `anonymous`, a dim that is only a fresh name is left blank."""
    if isinstance(value_type, MapType):
        held = (proto.sequence_type.elem_type if value_type.is_listed else proto).map_type
        held.key_type = to_code(value_type.key)
        write_type(held.value_type, TensorType(value_type.element.dtype))
    elif isinstance(value_type, SequenceType):
        write_type(proto.sequence_type.elem_type, value_type.element, anonymous=anonymous)
    elif isinstance(value_type, OptionalType):
        write_type(proto.optional_type.elem_type, value_type.element, anonymous=anonymous)
    elif value_type.dtype is not None:
        proto.tensor_type.elem_type = to_code(value_type.dtype)
        if value_type.dims is not None:
            shape = proto.tensor_type.shape
            shape.SetInParent()
            for dim in value_type.dims:
                if isinstance(dim, int):
                    shape.dim.add(dim_value=dim)
                elif anonymous and FRESH_PREFIX in str(dim):
                    shape.dim.add()
                else:
                    shape.dim.add(dim_param=str(dim))

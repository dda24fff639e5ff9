"""Opens a user's model, with its large weights left on disk, and refuses one whose structure is invalid."""

from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import ModelProto, TensorProto
from onnx.external_data_helper import set_external_data, uses_external_data
from onnx.helper import make_tensor_value_info

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.proto import from_proto, node_order
from ..errors import BadInput
from ..onnx_files import SMALL_TENSOR, load_model, load_small_data

_WORTH_SPILLING = 2**24
_SPILLED = "weights.bin"
_FIRST_IR_WITH_CONSTANTS = 4
# Runtimes add operators of their own to the default domain, take nodes that bend a schema, and need no declared shape.
_TOLERATED = ("No Op registered", "Bad node spec", "Field 'shape' of 'type' is required")


def open_model(path: Path, scratch: Path, note: Callable[[str], object] = bool) -> Example:
    """Returns the model as an example without steps. Targets get it as its author wrote it."""
    proto, folder = load_model(path), path.parent
    try:
        if not load_small_data(proto, folder) and path.stat().st_size > _WORTH_SPILLING:
            proto, folder = _spilled(proto, scratch), scratch
        valid, bent = _conforming(proto)
        _check_structure(valid)
        for each in bent:
            note(f"{path} bends the specification, and is read as runtimes do: {each}")
        return Example(from_proto(valid, folder), (), written=proto)
    except (onnx.checker.ValidationError, InvalidModel, ValueError) as error:
        raise BadInput(f"{path} is not a valid model: {error}") from None
    except UnsupportedModel as error:
        raise BadInput(f"cannot check {path}: {error}") from None


def _conforming(proto: ModelProto) -> tuple[ModelProto, list[str]]:
    """Returns the model without the slips of tools that onnxruntime overlooks, and those in words."""
    graph, bent = proto.graph, []
    if (order := node_order(graph)) != list(range(len(graph.node))):
        proto = ModelProto.FromString(proto.SerializeToString())
        del proto.graph.node[:]
        proto.graph.node.extend(graph.node[at] for at in order)
        bent.append("its nodes are out of order")
    inputs = {each.name for each in graph.input}
    if proto.ir_version < _FIRST_IR_WITH_CONSTANTS and (
        unlisted := [each for each in graph.initializer if each.name not in inputs]
    ):
        proto = ModelProto.FromString(proto.SerializeToString())
        proto.graph.input.extend(make_tensor_value_info(each.name, each.data_type, each.dims) for each in unlisted)
        bent.append(f"before IR version 4, the initializer {unlisted[0].name!r} has to be an input too")
    return proto, bent


def _spilled(proto: ModelProto, folder: Path) -> ModelProto:
    """Returns a copy whose weights are on disk. protobuf frees memory only with the whole message."""
    folder.mkdir(exist_ok=True)
    with (folder / _SPILLED).open("wb") as file:
        for tensor in proto.graph.initializer:
            if len(data := tensor.raw_data) > SMALL_TENSOR:
                set_external_data(tensor, _SPILLED, file.seek(-file.tell() % 64, 1), len(data))
                file.write(data)
                tensor.ClearField("raw_data")
    return ModelProto.FromString(proto.SerializeToString())


def _check_structure(proto: ModelProto) -> None:
    """Runs onnx's checker. External tensors are shown to it as inputs, or it would look in the working folder."""
    shown = ModelProto()
    shown.CopyFrom(proto)
    graph, declared = shown.graph, {each.name for each in proto.graph.input}
    for at in reversed(range(len(graph.initializer))):
        tensor: TensorProto = graph.initializer[at]
        if uses_external_data(tensor):
            if tensor.name not in declared:
                graph.input.append(make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
            del graph.initializer[at]
    try:
        onnx.checker.check_model(shown)
    except onnx.checker.ValidationError as error:
        if not any(words in str(error) for words in _TOLERATED):
            raise

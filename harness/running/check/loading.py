"""Opens a user's model with its weights, and refuses one that is invalid or beyond the stated limits."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto, TensorProto
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_model

from ....engine.errors import InvalidModel, UnsupportedModel
from ....engine.inference.infer import infer
from ....engine.ir.graph import Model, StoredTensor
from ....engine.ir.proto import from_proto
from ...errors import BadInput
from ...files import LARGEST_FILE
from ...models import load_model


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from _graphs(attribute.g)


def _tensors(model: ModelProto) -> Iterator[TensorProto]:
    for graph in _graphs(model.graph):
        yield from graph.initializer
        yield from (attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t"))


def _check_external_data(model: ModelProto, folder: Path) -> None:
    locations = {ExternalDataInfo(t).location for t in _tensors(model) if t.data_location == TensorProto.EXTERNAL}
    size = 0
    for location in sorted(locations):
        path = (folder / location).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise BadInput(f"the model keeps data in {location!r}, which lies outside its folder and is not read")
        if not path.is_file():
            raise BadInput(f"the model's data file {folder / location} is missing")
        with path.open("rb") as file:
            if file.read(23) == b"version https://git-lfs":
                raise BadInput(f"{folder / location} is a Git LFS pointer, not the file itself; run `git lfs pull`")
        size += path.stat().st_size
    if size + model.ByteSize() >= LARGEST_FILE:
        raise BadInput(f"the model and its data come to {size / 2**30:.1f} GiB, past the limit of 2 GiB")


def open_model(path: Path) -> Model:
    proto = load_model(path)
    try:
        _check_external_data(proto, path.parent)
        load_external_data_for_model(proto, str(path.parent))
        _check_structure(proto)
        model = from_proto(proto)
        infer(model)
        for stored in model.graph.initializers.values():
            assert isinstance(stored, StoredTensor)
            onnx.checker.check_tensor(stored.proto)
    except (onnx.checker.ValidationError, InvalidModel, ValueError) as error:
        raise BadInput(f"{path} is not a valid model: {error}") from None
    except UnsupportedModel as error:
        raise BadInput(f"cannot check {path}: {error}") from None
    return model


def _check_structure(proto: ModelProto) -> None:
    try:
        onnx.checker.check_model(proto)
    except onnx.checker.ValidationError as error:
        # Runtimes add operators of their own to the default domain, and accept outputs without a declared shape.
        if not any(words in str(error) for words in ("No Op registered", "Field 'shape' of 'type' is required")):
            raise

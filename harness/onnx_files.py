"""Reads a model file that a user brings, and says what is wrong with one that cannot be read."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, TensorProto
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_tensor, uses_external_data

from .errors import BadInput
from .files import read_file

SMALL_TENSOR = 2**14
"""Up to this size it is read with its model, since it may decide a shape."""
_TEXT_FORMATS = {".onnxtxt": "onnxtxt", ".txt": "onnxtxt", ".textproto": "textproto", ".pbtxt": "textproto"}


def load_model(path: Path) -> ModelProto:
    """Reads a binary model, or a text if the suffix says so. External data stays where it is."""
    data = read_file(path)
    text_format = _TEXT_FORMATS.get(path.suffix.lower())
    try:
        # onnx warns on every text model that the format is experimental.
        with warnings.catch_warnings(action="ignore"):
            source = data.decode("utf-8-sig") if text_format else data
            model = onnx.load_model_from_string(source, text_format or "protobuf")
    # Each parser has exceptions of its own.
    except Exception as error:
        raise BadInput(f"{path} is truncated or not an ONNX model: {error}") from None
    if not model.graph.output or not model.opset_import:
        raise BadInput(f"{path} is truncated or not an ONNX model: it has no graph outputs or no opsets")
    if (garbled := next(_garbled_names(model), None)) is not None:
        raise BadInput(f"{path} is damaged: the name {garbled!r} is not UTF-8")
    return model


def dim_bindings(dims: Sequence[str]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for text in dims:
        if not (match := re.fullmatch(r"(.+)=([0-9]{1,18})", text, re.DOTALL)):
            raise BadInput(f"--dim {text!r} is not NAME=N with a length from 0 up")
        if lengths.setdefault(match[1], int(match[2])) != int(match[2]):
            raise BadInput(f"--dim gives {match[1]!r} two lengths")
    return lengths


def _tensors(graph: GraphProto) -> Iterator[tuple[TensorProto, bool]]:
    """Yields each tensor, and whether it is an initializer of this very graph."""
    yield from ((each, True) for each in graph.initializer)
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("t"):
            yield attribute.t, False
        yield from ((each, False) for each, _ in (_tensors(attribute.g) if attribute.HasField("g") else ()))


def load_small_data(model: ModelProto, folder: Path) -> bool:
    """Checks the data files, and reads all but the main graph's large weights. Says whether any of those are left."""
    external = [(tensor, is_weight) for tensor, is_weight in _tensors(model.graph) if uses_external_data(tensor)]
    for location in sorted({ExternalDataInfo(tensor).location for tensor, _ in external}):
        path = (folder / location).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise BadInput(f"the model keeps data in {location!r}, which lies outside its folder and is not read")
        if not path.is_file():
            raise BadInput(f"the model's data file {folder / location} is missing")
        with path.open("rb") as file:
            if file.read(23) == b"version https://git-lfs":
                raise BadInput(f"{folder / location} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    for tensor, is_weight in external:
        info = ExternalDataInfo(tensor)
        if (info.offset or 0) + (info.length or 0) > (folder / info.location).stat().st_size:
            raise BadInput(f"{folder / info.location} is truncated: it ends within the tensor {tensor.name!r}")
        if not is_weight or math.prod(tensor.dims) <= SMALL_TENSOR:
            load_external_data_for_tensor(tensor, str(folder))
            tensor.data_location = TensorProto.DEFAULT
            del tensor.external_data[:]
    return any(uses_external_data(tensor) for tensor, _ in external)


def _garbled_names(message: Message) -> Iterator[bytes]:
    """Finds the names that are not UTF-8, which protobuf hands over as bytes."""
    for field in message.DESCRIPTOR.fields:
        if field.type in (field.TYPE_STRING, field.TYPE_MESSAGE) and field.name not in ("doc_string", "metadata_props"):
            value = getattr(message, field.name)
            single = isinstance(value, Message | str | bytes)
            for item in ([value] if message.HasField(field.name) else []) if single else value:
                if isinstance(item, Message):
                    yield from _garbled_names(item)
                elif isinstance(item, bytes):
                    yield item

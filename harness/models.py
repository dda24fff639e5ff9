"""Reads a model file that a user brings, and says what is wrong with one that cannot be read."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message
from onnx import ModelProto

from .errors import BadInput
from .files import read_file

_TEXT_FORMATS = {".onnxtxt": "onnxtxt", ".txt": "onnxtxt", ".textproto": "textproto", ".pbtxt": "textproto"}


def load_model(path: Path) -> ModelProto:
    """Binary, or text if the suffix says so. External data stays where it is."""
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


def _garbled_names(message: Message) -> Iterator[bytes]:
    """protobuf hands over a string that it cannot decode as bytes."""
    for field in message.DESCRIPTOR.fields:
        if field.type in (field.TYPE_STRING, field.TYPE_MESSAGE) and field.name not in ("doc_string", "metadata_props"):
            value = getattr(message, field.name)
            single = isinstance(value, Message | str | bytes)
            for item in ([value] if message.HasField(field.name) else []) if single else value:
                if isinstance(item, Message):
                    yield from _garbled_names(item)
                elif isinstance(item, bytes):
                    yield item

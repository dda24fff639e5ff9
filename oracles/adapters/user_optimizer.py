"""A user's function from a model to a model."""

from typing import Any

import onnx

from .probing import path_near  # noqa: F401
from .rewritten import fired, loader, max_opset  # noqa: F401
from .user import resolve, roots, start, version  # noqa: F401


def rewrite(model: onnx.ModelProto, **where: str) -> Any:
    result = resolve(**where)(model)
    if not isinstance(result, onnx.ModelProto):
        raise TypeError(f"the optimizer returned {type(result).__name__}, not a ModelProto")
    return result


load = loader(rewrite)

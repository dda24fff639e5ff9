"""OnnxSlim."""

from collections.abc import Callable
from typing import Any

import onnxslim

from .rewritten import load_rewritten, max_opset  # noqa: F401


def version() -> str:
    return onnxslim.__version__


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return load_rewritten(model, onnxslim.slim)

"""onnxscript's optimizer."""

from collections.abc import Callable
from typing import Any

import onnxscript.optimizer

from .rewritten import load_rewritten, max_opset  # noqa: F401


def version() -> str:
    return onnxscript.__version__


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return load_rewritten(model, onnxscript.optimizer.optimize)

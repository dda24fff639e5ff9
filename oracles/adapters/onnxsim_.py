"""ONNX Simplifier."""

from collections.abc import Callable
from typing import Any

import onnxsim

from .rewritten import load_rewritten, max_opset  # noqa: F401


def version() -> str:
    return onnxsim.__version__.lstrip("v")


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    return load_rewritten(model, lambda proto: onnxsim.simplify(proto)[0])

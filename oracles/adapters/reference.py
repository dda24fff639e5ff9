"""The onnx package's reference evaluator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def version() -> str:
    return onnx.__version__


def max_opset() -> int:
    return onnx.defs.onnx_opset_version()


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))

    def run(feeds: dict[str, Any]) -> list[Any]:
        with np.errstate(all="ignore"):
            return list(evaluator.run(None, feeds))

    return run

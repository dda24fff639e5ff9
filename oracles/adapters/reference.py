"""The onnx package's reference evaluator."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from .limits import declared_limits, require_passable

# Besides NotImplementedError. It needs Pillow and the like for a few operators.
_DECLARED_LIMITS = (r"No implementation for operator", r"must be installed")

LARGEST = 2**14
PACKAGES = ("onnx",)


def version() -> str:
    return onnx.__version__


def max_opset() -> int:
    return onnx.defs.onnx_opset_version()


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    require_passable(proto, lambda dtype: True, containers=True)
    with declared_limits(*_DECLARED_LIMITS):
        evaluator = ReferenceEvaluator(proto)
    # It holds the result of Optional in a list of one.
    boxed = {node.output[0] for node in proto.graph.node if node.op_type == "Optional"}

    def run(feeds: dict[str, Any]) -> list[Any]:
        with np.errstate(all="ignore"), declared_limits(*_DECLARED_LIMITS):
            try:
                results = evaluator.run(None, feeds)
            except TypeError as error:
                # It wraps an operator's error in one that only lists the inputs' types.
                raise error.__cause__ or error from None
        return [each[0] if value.name in boxed else each for each, value in zip(results, proto.graph.output)]

    return run

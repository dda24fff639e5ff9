"""OpenCV's dnn module, with its own engine."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import onnx

from .limits import declared_limits, fed_inputs, is_numpys, require_passable

# Besides the status StsNotImplemented, whose text is among the usual phrases.
_DECLARED_LIMITS = (r"Can't create layer .* of type",)


def version() -> str:
    return cv2.__version__


def use_threads(count: int) -> None:
    cv2.setNumThreads(count)


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    require_passable(proto, lambda dtype: is_numpys(dtype) and dtype.kind in "biuf")
    with declared_limits(*_DECLARED_LIMITS):
        net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))

    def run(feeds: dict[str, Any]) -> list[Any]:
        with declared_limits(*_DECLARED_LIMITS):
            for value in fed_inputs(proto):
                net.setInput(feeds[value.name], value.name)
            return list(net.forward([value.name for value in proto.graph.output]))

    return run

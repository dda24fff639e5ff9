"""OpenCV's dnn module, with its own engine."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
import onnx

from .limits import declared_limits, fed_inputs, is_numpys, refuse_overrides, require_passable
from .logs import logged

# Besides the status StsNotImplemented, whose text is among the usual phrases.
# A layer's getTypes compares its inputs with the dtypes that it has kernels for.
_DECLARED_LIMITS = (
    r"Can't create layer .* of type",
    r"::getTypes\([\s\S]*== CV_",
    r"must be constants|only inputs .* are supported|sizes must be NCHW",
)
_REASON = re.compile(r"ONNX: error '(.*?)' occurred when|(Unsupported operations:.*)", re.DOTALL)


def version() -> str:
    return cv2.__version__


def use_threads(count: int) -> None:
    cv2.setNumThreads(count)


def _refusal(read: Callable[[], object]) -> str:
    """It reads a model that it refuses as an empty one, and tells why only in its log."""
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_INFO)
    try:
        found = _REASON.search(logged(read))
    finally:
        cv2.utils.logging.setLogLevel(level)
    return found[1] or found[2] if found else ""


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    require_passable(proto, lambda dtype: is_numpys(dtype) and dtype.kind in "biuf")
    read = partial(cv2.dnn.readNetFromONNX, np.frombuffer(model, np.uint8))
    with declared_limits(*_DECLARED_LIMITS):
        net = read()

    def run(feeds: dict[str, Any]) -> list[Any]:
        refuse_overrides(proto, feeds)
        with declared_limits(*_DECLARED_LIMITS):
            try:
                for value in fed_inputs(proto):
                    net.setInput(feeds[value.name], value.name)
                return list(net.forward([value.name for value in proto.graph.output]))
            except cv2.error as error:
                if not net.empty():
                    raise
                raise cv2.error(f"{error} {_refusal(read)}") from None

    return run

"""nxrt."""

from collections.abc import Callable
from typing import Any

import nxrt
import onnx

from .limits import declared_limits, require_passable

_DECLARED_LIMITS = (
    r"This is a binding limitation",
    r"must be Int64|must have dtype",
    r"requires matching rank-3 NCL or rank-4 NCHW",
    r"(GroupQuery|MultiHead)Attention: expected \d+\.\.=\d+ inputs",
    r"inference mode produces exactly",
)


def version() -> str:
    return nxrt.__version__


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    require_passable(onnx.load_from_string(model), lambda dtype: True)
    with declared_limits(*_DECLARED_LIMITS):
        session = nxrt.InferenceSession(model, ["CPUExecutionProvider"])

    def run(feeds: dict[str, Any]) -> list[Any]:
        with declared_limits(*_DECLARED_LIMITS):
            return list(session.run(None, feeds))

    return run

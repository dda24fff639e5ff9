"""onnxruntime-web: the WebAssembly build under Node, optimizer off. `onnxruntime_web.js` is the other end."""

import base64
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .limits import declared_limits, is_numpys, require_passable
from .onnxruntime_limits import DECLARED_LIMITS, refuse_if_outside_schema

_DECLARED_LIMITS = (DECLARED_LIMITS.pattern, r"ERROR_CODE: 9,")


@cache
def _node() -> "subprocess.Popen[str]":
    """Started after the fork, so that it goes with the process that it serves."""
    if not shutil.which("node"):
        raise ModuleNotFoundError("Node.js is not on the PATH")
    command = ["node", str(Path(__file__).with_suffix(".js")), os.getcwd(), sys.prefix]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")


def _ask(**request: Any) -> Any:
    node = _node()
    assert node.stdin and node.stdout
    print(json.dumps(request), file=node.stdin, flush=True)
    # After a trap the module's memory is not to be trusted, so Node ends. That is this target's crash.
    if not (line := node.stdout.readline()):
        os.abort()
    reply = json.loads(line)
    if "error" in reply:
        with declared_limits(*_DECLARED_LIMITS):
            raise (ModuleNotFoundError if reply.get("missing") else RuntimeError)(reply["error"])
    return reply["result"]


def version() -> str:
    return _ask()


def start() -> None:
    _ask()


def _encoded(array: Any) -> list[Any]:
    if array.dtype == object:
        return ["string", array.ravel().tolist(), array.shape]
    return [array.dtype.name, base64.b64encode(array.tobytes()).decode(), array.shape]


def _decoded(kind: str, data: Any, shape: list[int]) -> Any:
    return (np.array(data, object) if kind == "string" else np.frombuffer(base64.b64decode(data), kind)).reshape(shape)


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    require_passable(proto, lambda dtype: is_numpys(dtype) and dtype.kind != "c")
    try:
        _ask(model=base64.b64encode(model).decode())
    except RuntimeError as error:
        refuse_if_outside_schema(proto, error)
        raise

    def run(feeds: dict[str, Any]) -> list[Any]:
        results = _ask(feeds={name: _encoded(feed) for name, feed in feeds.items()})
        return [_decoded(*results[value.name]) for value in proto.graph.output]

    return run

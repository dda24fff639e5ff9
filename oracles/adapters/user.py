"""A user's `module:function`, called as function(model, feeds)."""

import importlib
import os
import sys
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import onnx

_started: list[Any] = []


@cache
def _resolve(function: str) -> Any:
    module, _, name = function.partition(":")
    sys.path.insert(0, os.getcwd())
    _started.append(importlib.import_module(module))
    found = reduce(getattr, name.split("."), _started[-1])
    if not callable(found):
        raise TypeError(f"{function} is not a function")
    return found


def start(function: str) -> None:
    _resolve(function)


def version() -> str:
    return str(getattr(_started[-1], "__version__", ""))


def load(model: bytes, function: str) -> Callable[[dict[str, Any]], list[Any]]:
    return lambda feeds: _resolve(function)(onnx.load_from_string(model), feeds)

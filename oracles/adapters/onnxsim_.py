"""ONNX Simplifier."""

from collections.abc import Collection
from typing import Any

import onnxsim
from onnxsim import onnxsim_cpp2py_export as native

from .rewritten import fired, loader, max_opset  # noqa: F401

_STEPS = ("constant_folding", "shape_inference")


def version() -> str:
    return onnxsim.__version__.lstrip("v")


def passes() -> list[str]:
    return [*_STEPS, *native._list_optimizers()]


def rewrite(model: Any, without: Collection[str] = ()) -> Any:
    switches: dict[str, Any] = {f"skip_{step}": step in without for step in _STEPS}
    return onnxsim.simplify(model, skipped_optimizers=[name for name in without if name not in _STEPS], **switches)[0]


load = loader(rewrite)

"""OnnxSlim."""

from collections.abc import Collection
from typing import Any

import onnxslim
from onnxslim.core.optimization import OptimizationSettings
from onnxslim.core.pattern.registry import get_fusion_patterns

from .rewritten import loader, max_opset  # noqa: F401

PACKAGES = ("onnxslim",)


def version() -> str:
    return onnxslim.__version__


def passes() -> list[str]:
    """graph_fusion is all of the patterns together."""
    steps = (name for name in OptimizationSettings.keys() if name != "graph_fusion")  # noqa: SIM118
    return [*steps, *get_fusion_patterns(), "shape_infer"]


def rewrite(model: Any, without: Collection[str] = ()) -> Any:
    """Early releases refuse to skip a pattern that they do not have."""
    patterns = [name for name in without if name in get_fusion_patterns()]
    return onnxslim.slim(
        model,
        skip_optimizations=[name for name in without if name not in patterns] or None,
        skip_fusion_patterns=patterns or None,
        no_shape_infer="shape_infer" in without,
    )


load = loader(rewrite)

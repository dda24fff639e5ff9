"""OnnxSlim."""

from collections.abc import Collection
from typing import Any

import onnxslim
from onnxslim.core import optimization
from onnxslim.core.optimization import OptimizationSettings
from onnxslim.core.pattern.registry import get_fusion_patterns
from onnxslim.third_party.onnx_graphsurgeon import Graph

from .probing import path_near  # noqa: F401
from .rewritten import fired, loader, max_opset  # noqa: F401
from .watching import watch, watch_argument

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


def _outline(graph: Any) -> list[Any]:
    return [(node.op, [each.name for each in (*node.inputs, *node.outputs)]) for node in graph.nodes]


def start() -> None:
    watch_argument(Graph, "fold_constants", "constant_folding", _outline)
    watch_argument(optimization, "tie_weights", "weight_tying", _outline)
    for step in ("dead_node_elimination", "subexpression_elimination"):
        watch_argument(optimization, step, step, _outline)
    for name, matchers in get_fusion_patterns().items():
        # Older releases have one matcher for each name.
        for matcher in matchers if isinstance(matchers, list) else [matchers]:
            watch(matcher, "rewrite", name)


load = loader(rewrite)

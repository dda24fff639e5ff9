"""opdiff's Triton kernels: compiled where there is a CUDA GPU, and interpreted elsewhere."""

import importlib.metadata
from collections.abc import Callable
from typing import Any

import onnx
import torch

from ...engine.inference.infer import infer
from ...engine.ir.dtypes import NAMES
from ...engine.ir.graph import Model, TensorType
from ...engine.ir.proto import from_proto
from ...engine.triton import COVERED, LAUNCHERS, mode
from ..lowering import from_torch, function_for, run_graph, to_torch

torch.set_num_threads(1)
LAUNCHERS.ops()
LARGEST = 2**13 if mode.INTERPRETED else None
PACKAGES = ("opdiff.engine",)


def version() -> str:
    return f"{importlib.metadata.version('triton')}, {mode.description()}"


def _refuse_uncovered(model: Model) -> None:
    for node in model.graph.nodes:
        function_for(node, model, LAUNCHERS)
    types = infer(model).types
    for node in model.graph.nodes:
        for name in filter(None, node.inputs + node.outputs):
            value = types[name]
            if not isinstance(value, TensorType):
                raise NotImplementedError(f"no kernel for {node.op} on a {value}")
            if value.dtype is not None and value.dtype not in COVERED[node.op]:
                raise NotImplementedError(f"no kernel for {node.op} on {NAMES[value.dtype]}")


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    parsed = from_proto(onnx.load_from_string(model))
    _refuse_uncovered(parsed)

    def run(feeds: dict[str, Any]) -> list[Any]:
        scope = {name: to_torch(feed, mode.DEVICE) for name, feed in feeds.items()}
        return [from_torch(output) for output in run_graph(parsed.graph, parsed, scope, LAUNCHERS, mode.DEVICE)]

    return run

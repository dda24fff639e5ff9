"""torch's own operators, through opdiff's lowerings."""

import re
from collections.abc import Callable
from typing import Any

import onnx
import torch

from ...engine.ir.proto import from_proto
from ..lowering import LOWERINGS, from_torch, function_for, run_graph, to_torch
from ..torch_source import eager

torch.set_num_threads(1)
LOWERINGS.ops()


def version() -> str:
    return torch.__version__


use_threads = torch.set_num_threads


def source(model: bytes, feeds: dict[str, Any]) -> str:
    return eager(from_proto(onnx.load_from_string(model)), feeds)


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    parsed = from_proto(onnx.load_from_string(model))
    for node in parsed.graph.walk():
        function_for(node, parsed, LOWERINGS)

    def run(feeds: dict[str, Any]) -> list[Any]:
        try:
            outputs = run_graph(parsed.graph, parsed, {name: to_torch(feed) for name, feed in feeds.items()})
        except RuntimeError as error:
            if re.search(r"not implemented for '|Promotion for \w+(, \w+)* (Types|types) is not supported", str(error)):
                raise NotImplementedError(str(error)) from None
            raise
        return [from_torch(output) for output in outputs]

    return run

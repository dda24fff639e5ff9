"""Runs what an optimizer makes of a model on onnxruntime, whose own optimizer stays off."""

from collections.abc import Callable
from typing import Any

import onnx

from .onnxruntime_ import onnxruntime_opset, session_runner


def max_opset() -> int:
    return min(onnxruntime_opset(), onnx.defs.onnx_opset_version())


def load_rewritten(model: bytes, rewrite: Callable[[Any], Any]) -> Callable[[dict[str, Any]], list[Any]]:
    # What onnxruntime cannot load cannot be judged, so the optimizer is spared it.
    session_runner(model)
    original = onnx.load_from_string(model)
    outputs = [value.name for value in original.graph.output]
    result = rewrite(original)
    try:
        run = session_runner(result.SerializeToString())
    except NotImplementedError as error:
        raise ValueError(f"the model loads, but not once it is rewritten: {error}") from None
    if len(result.graph.output) != len(outputs):
        raise ValueError(f"the rewritten model has {len(result.graph.output)} outputs in place of {len(outputs)}")
    # An optimizer may drop an input that nothing reads.
    kept = {value.name for value in result.graph.input}
    return lambda feeds: run({name: feed for name, feed in feeds.items() if name in kept})

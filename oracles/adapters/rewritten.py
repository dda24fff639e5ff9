"""Runs what an optimizer makes of a model on onnxruntime, whose own optimizer stays off."""

from collections.abc import Callable
from typing import Any

import onnx

from .onnxruntime_ import load as load_untouched
from .onnxruntime_ import max_opset as runtimes_opset

Run = Callable[[dict[str, Any]], list[Any]]


def max_opset() -> int:
    return min(runtimes_opset(), onnx.defs.onnx_opset_version())


def loader(rewrite: Callable[..., Any]) -> Callable[..., Run]:
    """The `load` of an adapter that has this `rewrite`."""

    def load(model: bytes, **options: Any) -> Run:
        # What onnxruntime cannot load cannot be judged, so the optimizer is spared it.
        load_untouched(model)
        original = onnx.load_from_string(model)
        outputs = len(original.graph.output)
        result = rewrite(original, **options)
        try:
            run = load_untouched(result.SerializeToString())
        except NotImplementedError as error:
            raise ValueError(f"the model loads, but not once it is rewritten: {error}") from None
        if len(result.graph.output) != outputs:
            raise ValueError(f"the rewritten model has {len(result.graph.output)} outputs in place of {outputs}")
        # An optimizer may drop an input that nothing reads.
        kept = {value.name for value in result.graph.input}
        return lambda feeds: run({name: feed for name, feed in feeds.items() if name in kept})

    return load

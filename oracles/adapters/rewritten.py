"""Runs what an optimizer makes of a model on onnxruntime, whose own optimizer stays off."""

from collections.abc import Callable
from typing import Any

import onnx

from .limits import nodes_of
from .onnxruntime_ import load_as_given as load_untouched
from .onnxruntime_ import max_opset as runtimes_opset
from .probing import PATH
from .watching import FIRED

_WHOLE = "any"
"""It stands for all passes of an optimizer whose passes are not watched."""
Run = Callable[[dict[str, Any]], list[Any]]


def max_opset() -> int:
    return min(runtimes_opset(), onnx.defs.onnx_opset_version())


def fired(*_: Any, **__: Any) -> dict[str, bool]:
    """Tells which passes changed the model that was last loaded."""
    return FIRED


def _outline(model: Any) -> list[str]:
    return sorted(node.op_type for node in nodes_of(model.graph))


def loader(rewrite: Callable[..., Any]) -> Callable[..., Run]:
    """The `load` of an adapter that has this `rewrite`."""

    def load(model: bytes, **options: Any) -> Run:
        # What onnxruntime cannot load cannot be judged, so the optimizer is spared it.
        load_untouched(model)
        original = onnx.load_from_string(model)
        outputs, before = len(original.graph.output), _outline(original)
        defaults = {each.name for each in original.graph.initializer}
        FIRED.update(dict.fromkeys(FIRED, False))
        PATH.clear()
        result = rewrite(original, **options)
        if not FIRED.keys() - {_WHOLE}:
            FIRED[_WHOLE] = _outline(result) != before
        try:
            run = load_untouched(result.SerializeToString())
        except NotImplementedError as error:
            raise ValueError(f"the model loads, but not once it is rewritten: {error}") from None
        if len(result.graph.output) != outputs:
            raise ValueError(f"the rewritten model has {len(result.graph.output)} outputs in place of {outputs}")
        # An optimizer may drop an input that nothing reads.
        kept = {value.name for value in result.graph.input}

        def run_rewritten(feeds: dict[str, Any]) -> list[Any]:
            for name in defaults.intersection(feeds) - kept:
                raise NotImplementedError(f"it no longer takes the input {name!r}, which has an initializer")
            return run({name: feed for name, feed in feeds.items() if name in kept})

        return run_rewritten

    return load

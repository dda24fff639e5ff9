"""The ways in which programs load and call an onnxruntime session, beside the plain one."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from .scratch import scratch_folder

MODES = ("saved_and_reloaded", "ort_format", "external_data", "bound_outputs", "concurrent_calls")
_LEVELS = {
    "basic_level": "ORT_ENABLE_BASIC",
    "extended_level": "ORT_ENABLE_EXTENDED",
    "layout_level": "ORT_ENABLE_LAYOUT",
}
# The key and the value of an entry of `metadata_props`, as protobuf writes them. Parsing each model would cost more.
_REQUEST = re.compile(rb"\n\x0eopdiff\.session\x12.([a-z_ ]+)", re.DOTALL)
_TAIL_BYTES = 2**20
_CALLERS, _CALLS = 4, 8
_POISON = 0xA5


def requested(model: bytes, optimize: bool) -> dict[str, str]:
    """Returns the options that a model asks for in its metadata."""
    found = _REQUEST.search(model[-_TAIL_BYTES:])
    # The byte that follows the value may look like a letter.
    words = found[1].decode() if found else ""
    options = dict([("mode", mode) for mode in MODES if mode in words][:1])
    for word, level in _LEVELS.items():
        if optimize and word in words and hasattr(ort.GraphOptimizationLevel, level):
            options["graph_optimization_level"] = level
    return options


def opened(model: bytes, mode: str, session: Callable[..., Any]) -> Any:
    """`session(model or path, **settings)` makes a session."""
    if mode not in ("saved_and_reloaded", "ort_format", "external_data"):
        return session(model)
    with scratch_folder() as folder:
        path = str(folder / ("model.ort" if mode == "ort_format" else "model.onnx"))
        if mode != "external_data":
            session(model, optimized_model_filepath=path)
            return session(path, graph_optimization_level="ORT_DISABLE_ALL")
        proto = onnx.load_from_string(model)
        # As exporters do, it keeps the short vectors that shape inference reads within the model.
        for tensor in (each for each in proto.graph.initializer if len(each.dims) > 1 and each.raw_data):
            onnx.external_data_helper.set_external_data(tensor, "weights")
        onnx.save(proto, path)
        return session(path)


def called(session: Any, feeds: dict[str, Any], mode: str) -> list[Any]:
    """Runs a session plainly, and then again in the mode."""
    plain = session.run(None, feeds)
    if mode == "bound_outputs" and _takes_buffers(session) and all(map(_is_numeric, [*feeds.values(), *plain])):
        return _into_buffers(session, feeds, plain)
    if mode == "concurrent_calls":
        with ThreadPoolExecutor(_CALLERS) as pool:
            results = list(pool.map(lambda _: session.run(None, feeds), range(_CALLS)))
        return next((each for each in results if _contents(each) != _contents(plain)), plain)
    return plain


def _takes_buffers(session: Any) -> bool:
    """Whether all inputs and outputs are plain tensors. Python gets an optional one as an array too."""
    return all(each.type.startswith("tensor(") for each in (*session.get_inputs(), *session.get_outputs()))


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _contents(outputs: list[Any]) -> list[bytes]:
    return [each.tobytes() for each in outputs if _is_numeric(each)]


def _into_buffers(session: Any, feeds: dict[str, Any], plain: list[Any]) -> list[Any]:
    """The buffers are filled beforehand, so that an element which is never written shows."""
    binding, names = session.io_binding(), [each.name for each in session.get_outputs()]
    inputs = {name: np.array(feed, order="C") for name, feed in feeds.items()}
    buffers = {name: np.empty_like(each, order="C") for name, each in zip(names, plain)}
    for name, feed in inputs.items():
        binding.bind_cpu_input(name, feed)
    for name, buffer in buffers.items():
        buffer.reshape(-1).view(np.uint8).fill(1 if buffer.dtype == bool else _POISON)
        binding.bind_output(name, "cpu", 0, buffer.dtype, buffer.shape, buffer.ctypes.data)
    session.run_with_iobinding(binding)
    return [buffers[name] for name in names]

"""OpenVINO on the CPU, told to keep float32 precision."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnx

# Before 2026, this package ignores the opt-out variable and reports each import. OpenVINO does without it.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402

from .limits import array_dtype, declared_limits, fed_inputs, is_numpys, nodes_of, refuse_overrides, require_passable  # noqa: E402

_DECLARED_LIMITS = (r"No conversion rule", r"\w+ limitation: ", r"must be static")
_CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1}
# Pinned, the threads of every job would land on the first cores.
_CONFIG["ENABLE_CPU_PINNING"] = False


def version() -> str:
    return ov.__version__.partition("-")[0]


def use_threads(count: int) -> None:
    _CONFIG["INFERENCE_NUM_THREADS"] = count


@cache
def _core() -> Any:
    """Made after the fork: a process that has used OpenVINO hangs its children."""
    return ov.Core()


def _to_openvino(array: Any) -> Any:
    if is_numpys(array.dtype):
        return ov.Tensor(np.array(array.astype(str) if array.dtype == object else array, order="C"))
    tensor = ov.Tensor(ov.Type.bf16, list(array.shape))
    if array.size:
        tensor.data.view(np.uint16)[...] = array.view(np.uint16)
    return tensor


def _from_openvino(tensor: Any) -> Any:
    if tensor.element_type == ov.Type.string:
        return np.array(tensor.str_data, object).reshape(list(tensor.shape))
    array = np.array(tensor.data)
    return array.view(array_dtype(onnx.TensorProto.BFLOAT16)) if tensor.element_type == ov.Type.bf16 else array


def _can_pass(dtype: Any) -> bool:
    return dtype.kind != "c" if is_numpys(dtype) else dtype.name == "bfloat16"


def _read(model: bytes) -> Any:
    require_passable(onnx.load_from_string(model), _can_pass)
    return _core().read_model(model)


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    with declared_limits(*_DECLARED_LIMITS):
        compiled = _core().compile_model(_read(model), "CPU", _CONFIG)
    names = [value.name for value in fed_inputs(proto)]
    if len(names) != len(compiled.inputs):
        # It has dropped an input that nothing reads.
        used = {name for node in nodes_of(proto.graph) for name in node.input}
        used.update(value.name for value in proto.graph.output)
        names = [name for name in names if name in used]
    request = compiled.create_infer_request()

    def run(feeds: dict[str, Any]) -> list[Any]:
        refuse_overrides(proto, feeds)
        with declared_limits(*_DECLARED_LIMITS):
            request.infer([_to_openvino(feeds[name]) for name in names], share_inputs=False, share_outputs=True)
        return [_from_openvino(tensor) for tensor in request.output_tensors]

    return run

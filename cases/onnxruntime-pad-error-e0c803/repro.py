"""Runs the model in this folder and compares it with the stored outputs. Exits with status 1 if it fails."""

import os
import sys

ENVIRONMENT = {'ORT_DISABLE_TELEMETRY': '1', 'OPENVINO_TELEMETRY_OPTOUT': '1', 'MALLOC_PERTURB_': '165'}
if any(name not in os.environ for name in ENVIRONMENT):
    os.execve(sys.executable, [sys.executable, *sys.argv], {**ENVIRONMENT, **os.environ})

OPTIONS = {}
INLINE_FUNCTIONS = False
UNDEFINED = False  # If so, only a crash or a hang is a failure.
TIMEOUT = 10.0

"""onnxruntime, with its graph optimizer off or on."""

import ctypes
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as native

# Limits that onnxruntime declares in words, under the status of an ordinary failure.
_DECLARED_LIMITS = re.compile(
    "|".join(
        [
            r"is not a registered function/op",
            r"No Op registered for",
            r"Current official support for domain",
            r"Unsupported model IR version",
            r"Only 2b and 4b quantization is supported for unpacked compute",
            r"g_idx \(reorder index\) is not supported for",
            r"MatMulNBits (on CPU|with g_idx) does not support",
            r"2-bit MatMulNBits block_size must not exceed",
            r"Packed Q?KV .*not implemented for CPU",
            r"Batchwise recurrent operations .* are not supported",
            r"(RNN|GRU|LSTM) operator does not support double yet",
            r"Updating cos_cache and sin_cache in RotaryEmbedding is not currently supported",
            r"head_size (must|shall) be a multiple of|cos_cache dimension 1 must be .* a multiple of 8",
            r"Dilation not supported for AutoPadType",
            r"Non per-tensor quantization is not supported",
            r"Unsupported pooling size",
            r"'(Linear|Cubic)' mode only supports",
            r"exclude_outside can be set to 1 when",
            r"when anti-aliasing is set, Resize only supports",
            r"Only support GridSample Cubic mode in 4-D|Only 4-D or 5-D tensor is supported",
            r"MLDataType for: .* is not currently registered or supported",
        ]
    )
)


def version() -> str:
    return ort.__version__


def max_opset() -> int:
    return max(schema.since_version for schema in native.get_all_operator_schema() if not schema.domain)


def _guarded(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Exception as error:
        if isinstance(error, native.NotImplemented) or _DECLARED_LIMITS.search(str(error)):
            raise NotImplementedError(str(error)) from None
        raise


def _is_native(dtype: Any) -> bool:
    return bool(dtype.type.__module__ == "numpy")


def _to_ort(array: Any) -> Any:
    """Types that NumPy lacks cross as raw bytes, packed the way ONNX stores them."""
    if _is_native(array.dtype):
        return ort.OrtValue.ortvalue_from_numpy(np.array(array, order="C"))
    tensor = onnx.numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(list(array.shape), tensor.data_type)
    if array.size:
        ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def _from_ort(value: Any) -> Any:
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.element_type()))
    if _is_native(dtype):
        return value.numpy().copy()
    if 0 in value.shape():
        return np.zeros(value.shape(), dtype)
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return onnx.numpy_helper.to_array(
        onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=raw)
    )


def load(model: bytes, optimize: bool = False) -> Callable[[dict[str, Any]], list[Any]]:
    options = ort.SessionOptions()
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session = _guarded(lambda: ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False))
    types = " ".join(value.type for value in session.get_inputs() + session.get_outputs())
    exotic = re.search(r"bfloat|float[468][a-z]|int[24]\)", types, re.IGNORECASE)

    def run(feeds: dict[str, Any]) -> list[Any]:
        if not exotic:
            return _guarded(session.run, None, feeds)
        if re.search(r"seq|optional|string", types):
            raise NotImplementedError("onnxruntime's Python binding cannot pass these types together")
        values = {name: _guarded(_to_ort, array) for name, array in feeds.items()}
        return [_from_ort(value) for value in _guarded(session.run_with_ort_values, None, values)]

    return run


import faulthandler
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner


def read_stored(path, declared):
    if declared.type.HasField("sequence_type"):
        return onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.type.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(path.read_bytes())
        holds = optional.HasField("tensor_value") or optional.HasField("sequence_value")
        return onnx.numpy_helper.to_optional(optional) if holds else None
    return onnx.numpy_helper.to_array(onnx.load_tensor(str(path)))


def is_right(actual, expected, radius):
    if expected is None or actual is None:
        return actual is expected
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_right, actual, expected, radius))
    if isinstance(actual, dict):  # An inferred type, in which None is unknown.
        dims = expected.shape if actual["shape"] is None else actual["shape"]
        fits = len(dims) == expected.ndim and all(dim in (None, n) for dim, n in zip(dims, expected.shape))
        return fits and actual["dtype"] in (None, "string" if expected.dtype == object else expected.dtype.name)
    actual = np.asarray(actual)
    if expected.dtype == object:
        return actual.tolist() == expected.tolist()
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    triples = zip(actual.ravel().tolist(), expected.ravel().tolist(), radius.ravel().tolist())
    return all(a == e or (a != a and e != e) or not r < np.inf or abs(a - e) <= r for a, e, r in triples)


def reproduce(folder):
    model = onnx.load(str(folder / "model.onnx"))
    if INLINE_FUNCTIONS:
        model = onnx.inliner.inline_local_functions(model)
        imports = [opset for opset in model.opset_import if opset.domain != "opdiff"]
        del model.opset_import[:]
        model.opset_import.extend(imports)
    if "start" in globals():
        globals()["start"](**OPTIONS)
    faulthandler.enable()
    faulthandler.dump_traceback_later(TIMEOUT, exit=True)
    run = load(model.SerializeToString(), **OPTIONS)
    failed = False
    for step in range(len(list(folder.glob("test_data_set_*")))):
        data = folder / f"test_data_set_{step}"
        feeds = {each.name: read_stored(data / f"input_{at}.pb", each) for at, each in enumerate(model.graph.input)}
        outputs = list(run(feeds))
        for at, each in enumerate([] if UNDEFINED else model.graph.output):
            expected, radius = (read_stored(data / f"{kind}_{at}.pb", each) for kind in ("output", "radius"))
            actual = outputs[at] if len(outputs) == len(model.graph.output) else None
            if not is_right(actual, expected, radius):
                failed = True
                print(f"FAILED: output {each.name} in step {step}\ninputs:   {feeds!r}")
                print(f"expected: {expected!r}\nactual:   {actual!r}")
    return failed


if __name__ == "__main__":
    try:
        if reproduce(Path(__file__).resolve().parent):
            sys.exit(1)
    except Exception as error:
        if not UNDEFINED:
            raise
        print(f"refused: {error}")
    print("passed")

"""onnxruntime, with its graph optimizer off or on."""

import ctypes
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as native

from .limits import array_dtype, is_numpys, nodes_of
from .onnxruntime_limits import DECLARED_LIMITS, refuse_if_outside_schema
from .onnxruntime_modes import MODES, called, opened, requested
from .onnxruntime_passes import RULES, fired_passes, transformers
from .scratch import scratch_folder

_OTHER_MAPS = re.compile(r"map\(\w+, ?(?!(tensor\()?float\))")
_CPU = "CPUExecutionProvider"
_THREADS = [1]
_TRIVIAL = '<ir_version: 7, opset_import: ["": 13]> g (float[1] x) => (float[1] y) { y = Add(x, x) }'


def version() -> str:
    return ort.__version__


def max_opset() -> int:
    return max(schema.since_version for schema in native.get_all_operator_schema() if not schema.domain)


def use_threads(count: int) -> None:
    _THREADS[0] = count


def _guarded(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Exception as error:
        if isinstance(error, native.NotImplemented) or DECLARED_LIMITS.search(str(error)):
            raise NotImplementedError(str(error)) from None
        raise


def _to_ort(array: Any) -> Any:
    """Types that NumPy lacks cross as raw bytes, packed the way ONNX stores them."""
    if is_numpys(array.dtype):
        return ort.OrtValue.ortvalue_from_numpy(np.array(array, order="C"))
    tensor = onnx.numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(list(array.shape), tensor.data_type)
    if array.size:
        ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def _from_ort(value: Any) -> Any:
    dtype = array_dtype(value.element_type())
    if is_numpys(dtype):
        return value.numpy().copy()
    if 0 in value.shape():
        return np.zeros(value.shape(), dtype)
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return onnx.numpy_helper.to_array(
        onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=raw)
    )


def _setting(options: Any, name: str, text: str) -> Any:
    """The value that `text` stands for, in the type of this session option."""
    if not isinstance(getattr(type(options), name, None), property):
        raise ValueError(f"onnxruntime has no session option {name}")
    kind = type(getattr(options, name))
    choices = (
        {"true": True, "false": False, "1": True, "0": False} if kind is bool else getattr(kind, "__members__", {})
    )
    if choices and text not in choices:
        raise ValueError(f"{name} is one of {', '.join(choices)}, not {text}")
    return choices[text] if choices else kind(text)


def _session(
    model: "bytes | str", optimize: bool = False, provider: str = _CPU, without: Sequence[str] = (), **settings: str
) -> Any:
    options, provider_options = ort.SessionOptions(), {}
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.inter_op_num_threads = _THREADS[0], 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    if provider != _CPU:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for name, text in settings.items():
        group, _, key = name.partition(".")
        if group == "config" and key:
            options.add_session_config_entry(key, text)
        elif group == "provider" and provider != _CPU:
            provider_options[key] = text
        else:
            setattr(options, name, _setting(options, name, text))
    return ort.InferenceSession(
        model, options, [(provider, provider_options)], enable_fallback=False, disabled_optimizers=list(without)
    )


def start(provider: str = _CPU, mode: str = "plain", **settings: Any) -> None:
    if mode not in ("plain", *MODES):
        raise ValueError(f"mode is one of plain, {', '.join(MODES)}, not {mode}")
    if provider not in ort.get_available_providers():
        raise LookupError(f"it has no {provider}, only {' and '.join(ort.get_available_providers())}")
    if set(settings) - {"optimize"} or provider != _CPU:
        # A provider that is built in may still fail to load, and onnxruntime then goes on without it.
        settings["config.session.disable_cpu_ep_fallback"] = "0"
        session = _session(onnx.parser.parse_model(_TRIVIAL).SerializeToString(), provider=provider, **settings)
        if provider not in session.get_providers():
            raise RuntimeError(f"{provider} is installed but did not load")


def passes(mode: str = "", **options: Any) -> list[str]:
    model = onnx.parser.parse_model(_TRIVIAL).SerializeToString()
    options["log_severity_level"] = "1"
    return RULES + transformers(lambda without: _session(model, without=without, **options))


def variant(model: bytes, feeds: Any = None, **options: Any) -> dict[str, str]:
    """Returns the options that the model asks for and the target's name leaves open. Other providers get none."""
    asked = requested(model, bool(options.get("optimize"))) if options.get("provider", _CPU) == _CPU else {}
    return {name: text for name, text in asked.items() if name not in options}


def fired(model: bytes, feeds: Any, **options: Any) -> dict[str, bool]:
    options |= variant(model, **options) | {"log_severity_level": "1"}
    options.pop("mode", None)
    ops = {node.op_type for node in nodes_of(onnx.load_from_string(model).graph)}
    return fired_passes(lambda without: _session(model, without=without, **options), ops)


def rewrite(model: onnx.ModelProto, mode: str = "", **options: Any) -> onnx.ModelProto:
    with scratch_folder() as folder:
        path = options["optimized_model_filepath"] = str(folder / "model.onnx")
        _session(model.SerializeToString(), **options)
        return onnx.load(path)


def _within_functions(message: str, model: onnx.ModelProto) -> str:
    """Returns an error less the calls that lead to it and the errors that follow from it, so that it has one text."""
    names = "|".join(re.escape(function.name) for function in model.functions)
    call = rf"Node \(\S*\) Op \(({names})\)|\(op_type:({names})\):"
    calls = rf"({call}) \[ShapeInferenceError\] (Inference error\(s\): )?"
    return re.sub(calls, "", message).partition("\n")[0] if names and re.search(calls, message) else message


def load_external(model: bytes, folder: str, **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    options["config.session.model_external_initializers_file_folder_path"] = folder
    return load_as_given(model, **options)


def load(model: bytes, **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    return load_as_given(model, **options, **variant(model, **options))


def load_as_given(model: bytes, mode: str = "", **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    """Loads a model with these options alone, whatever its metadata asks for."""
    try:
        session = _guarded(opened, model, mode, lambda source, **more: _session(source, **options | more))
    except native.InvalidGraph as error:
        refuse_if_outside_schema(onnx.load_from_string(model), error)
        raise
    except native.Fail as error:
        raise native.Fail(_within_functions(str(error), onnx.load_from_string(model))) from None
    fed = " ".join(value.type for value in (*session.get_inputs(), *session.get_overridable_initializers()))
    types = " ".join([fed, *(value.type for value in session.get_outputs())])
    exotic = re.search(r"bfloat|float[468][a-z]|int[24]\)", types, re.IGNORECASE)
    if exotic:
        array_dtype(onnx.TensorProto.BFLOAT16)

    def run(feeds: dict[str, Any]) -> list[Any]:
        # It guesses a map's type from its first item, and takes every number for a float.
        if any(feed == {} for feed in feeds.values() if isinstance(feed, dict)) or _OTHER_MAPS.search(fed):
            raise NotImplementedError("onnxruntime's Python binding passes only maps to floats that are not empty")
        if not exotic:
            return _guarded(called, session, feeds, mode)
        if re.search(r"seq|optional|string|map", types):
            raise NotImplementedError("onnxruntime's Python binding cannot pass these types together")
        values = {name: _guarded(_to_ort, array) for name, array in feeds.items()}
        return [_from_ort(value) for value in _guarded(session.run_with_ort_values, None, values)]

    return run

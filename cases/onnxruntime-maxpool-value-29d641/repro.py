"""Runs the model in this folder and compares it with the stored outputs. Exits with status 1 if it fails."""

import os
import sys

ENVIRONMENT = {'ORT_DISABLE_TELEMETRY': '1', 'OPENVINO_TELEMETRY_OPTOUT': '1', 'RUST_BACKTRACE': '0', 'MALLOC_PERTURB_': '165'}
if any(name not in os.environ for name in ENVIRONMENT):
    os.execve(sys.executable, [sys.executable, *sys.argv], {**ENVIRONMENT, **os.environ})

OPTIONS = {}
INLINE_FUNCTIONS = False
UNDEFINED = False  # If so, only a crash or a hang is a failure.
RULED_OUT = {}  # By step and output: an element that has several right values, and a wrong one.
THREADS = 1
TIMEOUT = 10.0

"""onnxruntime, with its graph optimizer off or on."""

import ctypes
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as native

"""Tells what a runtime lacks from what it gets wrong."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx

# The usual ways to say it. A failed assertion, or a claim that the model is invalid, is none of them.
_LACKS = (
    r"(?i:unsupported|not (yet |currently )?(supported|implemented)|(does not|doesn't) (yet |currently )?support"
    r"|only supports?|supports? only|\bonly\b[^.\n]{0,80}\bsupported)"
)

# Python and NumPy use the same words for a runtime's own slips.
_SLIPS = (
    r"unsupported (operand type|format)|not supported (between|for the input types)|object (does not|doesn't) support"
)


@contextmanager
def declared_limits(*phrases: str) -> Iterator[None]:
    """Turns an error in which the runtime says what it lacks, or one of these expressions, into NotImplementedError."""
    try:
        yield
    except NotImplementedError:
        raise
    except Exception as error:
        is_slip = isinstance(error, (AttributeError, LookupError, NameError)) or re.search(_SLIPS, str(error))
        if re.search("|".join([_LACKS, *phrases]), str(error)) and not is_slip:
            raise NotImplementedError(str(error)) from None
        raise


def is_numpys(dtype: Any) -> bool:
    return bool(dtype.type.__module__ == "numpy")


def array_dtype(code: int) -> Any:
    """The dtype of an ONNX element type. Before 1.19, onnx gave stand-ins for those that NumPy lacks."""
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    if code >= onnx.TensorProto.BFLOAT16 and is_numpys(dtype):
        raise NotImplementedError(f"onnx {onnx.__version__} has no arrays of element type {code}")
    return dtype


def tensor_type(declared: onnx.TypeProto) -> Any:
    """Of a tensor, or of those inside a sequence or an optional."""
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return tensor_type(getattr(declared, kind).elem_type)
    return declared.tensor_type


def fed_inputs(model: onnx.ModelProto) -> list[Any]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def require_passable(model: onnx.ModelProto, passes: Callable[[Any], bool], *, containers: bool = False) -> None:
    """Refuses a model with an input or output that the runtime's Python binding has no way to pass."""
    for value in [*fed_inputs(model), *model.graph.output]:
        kind, code = value.type.WhichOneof("value"), tensor_type(value.type).elem_type
        if kind not in (None, "tensor_type") and not containers:
            raise NotImplementedError(f"its Python binding cannot pass a value of {kind}")
        if code and not passes(array_dtype(code)):
            raise NotImplementedError(f"its Python binding cannot pass {onnx.TensorProto.DataType.Name(code)} tensors")


def nodes_of(graph: Any) -> Iterator[Any]:
    """Those of subgraphs included."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)



# Limits that onnxruntime declares in words, under the status of an ordinary failure.
_DECLARED_LIMITS = re.compile(
    "|".join(
        [
            r"is not a registered function/op",
            r"No Op registered for",
            r"Current official support for domain",
            r"Unsupported model IR version",
            r"CPU QuantizeLinear only supports precision",
            r"Pad reflect: (pre|post)-pad \(\d+\) exceeds maximum allowed|Pad reflect requires axis length >= 2",
            r"data type is not supported with Scatter(Elements|ND) opset",
            r"Unsupported value attribute datatype",
            r"Only 4b quantization is supported",
            r"fallback to CPU EP has been explicitly disabled",
            r"Only 2b and 4b quantization is supported for unpacked compute",
            r"g_idx \(reorder index\) is not supported for",
            r"MatMulNBits (on CPU|with g_idx) does not support",
            r"2-bit MatMulNBits block_size must not exceed",
            r"Packed Q?KV .*not implemented for CPU",
            r"The implementation does not support past_key provided and present_key being null",
            r"present_key and present_value must both be provided or both omitted",
            r"Batchwise recurrent operations .* are not supported",
            r"(RNN|GRU|LSTM) operator does not support double yet",
            r"Updating cos_cache and sin_cache in RotaryEmbedding is not currently supported",
            r"head_size (must|shall) be a multiple of|cos_cache dimension 1 must be .* a multiple of 8",
            r"CPU GroupQueryAttention requires k_quant_type == v_quant_type",
            r"sliding_window_cache: head_size \(\d+\) must be a multiple of",
            r"Dilation not supported for AutoPadType",
            r"Non per-tensor quantization is not supported",
            r"Unsupported pooling size",
            r"DeformConvValidateAndParse Input X must be 4D",
            r"'(Linear|Cubic)' mode only support",
            r"exclude_outside can be set to 1 when",
            r"when anti-aliasing is set, Resize only supports",
            r"Only support GridSample Cubic mode in 4-D|Only 4-D or 5-D tensor is supported",
            r"MLDataType for: .* is not currently registered or supported",
        ]
    )
)
# A contrib operator has one version, whose schema gains inputs, attributes and types from release to release.
_OUTSIDE_SCHEMA = r"has (in|out)put size \d+ not in range|(Unrecognized|Required) attribute|Type Error: Type '"
_CPU = "CPUExecutionProvider"
_THREADS = [1]


def version() -> str:
    return ort.__version__


def max_opset() -> int:
    return onnxruntime_opset()


def use_threads(count: int) -> None:
    _THREADS[0] = count


def onnxruntime_opset() -> int:
    return max(schema.since_version for schema in native.get_all_operator_schema() if not schema.domain)


def _guarded(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Exception as error:
        if isinstance(error, native.NotImplemented) or _DECLARED_LIMITS.search(str(error)):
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


def _session(model: bytes, optimize: bool = False, provider: str = _CPU, **settings: str) -> Any:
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
    return ort.InferenceSession(model, options, [(provider, provider_options)], enable_fallback=False)


def start(provider: str = _CPU, **settings: Any) -> None:
    if provider not in ort.get_available_providers():
        raise LookupError(f"it has no {provider}, only {' and '.join(ort.get_available_providers())}")
    if set(settings) - {"optimize"} or provider != _CPU:
        # A provider that is built in may still fail to load, and onnxruntime then goes on without it.
        text = '<ir_version: 7, opset_import: ["": 13]> g (float[1] x) => (float[1] y) { y = Add(x, x) }'
        settings["config.session.disable_cpu_ep_fallback"] = "0"
        session = _session(onnx.parser.parse_model(text).SerializeToString(), provider=provider, **settings)
        if provider not in session.get_providers():
            raise RuntimeError(f"{provider} is installed but did not load")


def load(model: bytes, **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    return session_runner(model, **options)


def session_runner(model: bytes, **options: Any) -> Callable[[dict[str, Any]], list[Any]]:
    try:
        session = _guarded(lambda: _session(model, **options))
    except native.InvalidGraph as error:
        nodes = nodes_of(onnx.load_from_string(model).graph)
        contrib = {node.op_type for node in nodes if not onnx.defs.has(node.op_type, node.domain)}
        if re.search(_OUTSIDE_SCHEMA, str(error)) and contrib & set(re.findall(r"\w+", str(error))):
            raise NotImplementedError(str(error)) from None
        raise
    types = " ".join(value.type for value in session.get_inputs() + session.get_outputs())
    exotic = re.search(r"bfloat|float[468][a-z]|int[24]\)", types, re.IGNORECASE)
    if exotic:
        array_dtype(onnx.TensorProto.BFLOAT16)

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
    if isinstance(actual, dict) and not isinstance(expected, np.ndarray):
        return True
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
    if "use_threads" in globals():
        globals()["use_threads"](THREADS)
    faulthandler.enable()
    faulthandler.dump_traceback_later(TIMEOUT, exit=True)
    run = load(model.SerializeToString(), **OPTIONS)
    constants = {each.name for each in model.graph.initializer}
    failed, fed = False, [each for each in model.graph.input if each.name not in constants]
    for step in range(len(list(folder.glob("test_data_set_*")))):
        data = folder / f"test_data_set_{step}"
        feeds = {each.name: read_stored(data / f"input_{at}.pb", each) for at, each in enumerate(fed)}
        outputs = list(run(feeds))
        for at, each in enumerate([] if UNDEFINED else model.graph.output):
            expected, radius = (read_stored(data / f"{kind}_{at}.pb", each) for kind in ("output", "radius"))
            actual = outputs[at] if len(outputs) == len(model.graph.output) else None
            index, wrong = RULED_OUT.get((step, each.name), ((), None))
            if not is_right(actual, expected, radius) or (wrong and repr(np.asarray(actual).item(index)) == wrong):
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

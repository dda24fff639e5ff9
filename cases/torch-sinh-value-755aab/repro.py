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

from opdiff.oracles.adapters.torch_ import *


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

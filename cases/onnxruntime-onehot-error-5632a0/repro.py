"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
"""

import os
import tempfile
from pathlib import Path
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

case = Path(__file__).parent
model = onnx.load(case / "model.onnx")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0, 1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
path = os.path.join((folder := tempfile.TemporaryDirectory()).name, "model.onnx")
for tensor in model.graph.initializer:
    if len(tensor.dims) > 1 and tensor.raw_data:
        onnx.external_data_helper.set_external_data(tensor, "weights")
onnx.save(model, path)
session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[1.0]]], np.float32))
print("passed")

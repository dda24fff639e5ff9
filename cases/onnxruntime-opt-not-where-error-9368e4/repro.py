"""
Fails with onnxruntime-opt 1.32.0. It prints "passed" only on a right result.
"""

import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27],
   producer_name: "opdiff"
>
main (bool[1] x0, float[1] x1, float[1] x2, bool[1] x3, bool[1] x4) => (float[1] y1, bool[1] y2) {
   y0 = Not (x0)
   y1 = Where (y0, x1, x2)
   y2 = Where (x3, x4, y0)
}
""")
feeds = {
    'x0': np.array([True], bool),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([True], bool),
    'x4': np.array([True], bool),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 2, outputs
check(outputs[0], np.array([1.0], np.float32))
check(outputs[1], np.array([True], bool))
print("passed")

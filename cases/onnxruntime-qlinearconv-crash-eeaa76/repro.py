"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
Kernels differ from CPU to CPU. This one had: neoverse-n1.
"""

import ctypes
import os
import platform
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
   ir_version: 11,
   opset_import: ["" : 23, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1,1,0] x0, float[1] x1, int8[1] x2, int8[1,0,1] x3, float[1] x4, int8[1] x5, float[1] x6, int8[1] x7) => (int8[1,1,1] y0) {
   y0 = com.microsoft.QLinearConv <channels_last: int = 1> (x0, x1, x2, x3, x4, x5, x6, x7)
}
""")
feeds = {
    'x0': np.zeros((1, 1, 0), np.int8),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1], np.int8),
    'x3': np.zeros((1, 0, 1), np.int8),
    'x4': np.array([1.0], np.float32),
    'x5': np.array([1], np.int8),
    'x6': np.array([1.0], np.float32),
    'x7': np.array([1], np.int8),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[1]]], np.int8))
print("passed")

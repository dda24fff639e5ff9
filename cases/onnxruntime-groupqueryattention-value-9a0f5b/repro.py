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
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1,1,24] x0, float[1,1,1,8] x1, float[1,1,1,8] x2, int32[1] x3, int32[1] x4) => (float[1,1,8] y0) {
   y0 = com.microsoft.GroupQueryAttention <num_heads: int = 1, kv_num_heads: int = 1> (x0, "", "", x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.full((1, 1, 24), 1.0, np.float32),
    'x1': np.full((1, 1, 1, 8), 1.0, np.float32),
    'x2': np.full((1, 1, 1, 8), 1.0, np.float32),
    'x3': np.array([1], np.int32),
    'x4': np.array([2], np.int32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.full((1, 1, 8), 1.0, np.float32), tolerance=np.full((1, 1, 8), 3.61e-06, np.float64))
print("passed")

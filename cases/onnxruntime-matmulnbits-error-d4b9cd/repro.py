"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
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
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1] x0, uint8[1,1,8] x1, float[1] x2, float[n] x3) => (float[?] y0) {
   y0 = com.microsoft.MatMulNBits <K: int = 1, N: int = 1, block_size: int = 16> (x0, x1, x2, "", "", x3)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.full((1, 1, 8), 1, np.uint8),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([-6.0], np.float32), tolerance=np.array([4.41e-06], np.float64))
print("passed")

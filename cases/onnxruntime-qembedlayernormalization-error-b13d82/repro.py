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
   ir_version: 8,
   opset_import: ["" : 14, "com.microsoft" : 1, "local" : 1],
   producer_name: "opdiff"
>
main (int32[1,1] x0, int8[1,1] x1, int8[1,1] x2, int8[1] x3, int8[1] x4, float x5, float x6, float x7, float x8, int8 x9, int8 x10, int8 x11, int8 x12) => (float[1,1,1] y0) {
   y0 = local.Part0 (x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12)
}
<
  domain: "local",
  opset_import: ["" : 14,"com.microsoft" : 1,"local" : 1]
>
Part0 (t0, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12) => (t13)
{
   t13, t14 = com.microsoft.QEmbedLayerNormalization (t0, "", t1, t2, "", t3, t4, "", t5, t6, "", t7, t8, t9, t10, "", t11, t12)
}
""")
feeds = {
    'x0': np.array([[0]], np.int32),
    'x1': np.array([[1]], np.int8),
    'x2': np.array([[1]], np.int8),
    'x3': np.array([1], np.int8),
    'x4': np.array([1], np.int8),
    'x5': np.array(1.0, np.float32),
    'x6': np.array(1.0, np.float32),
    'x7': np.array(1.0, np.float32),
    'x8': np.array(1.0, np.float32),
    'x9': np.array(1, np.int8),
    'x10': np.array(1, np.int8),
    'x11': np.array(1, np.int8),
    'x12': np.array(1, np.int8),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[0.0]]], np.float32), tolerance=np.array([[[3.56e-38]]], np.float64))
print("passed")

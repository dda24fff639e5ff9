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
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int64[1,1] x0, int64[1,1] x1, float[1] x2, float[1] x3, float[1,3] x4) => (float[1,1,1] y5, float[1,1,1] y6)
   <float[1,1] c0 =  {1}, float[1,1] c1 =  {1}, float[1,1,1] c2 =  {1}>
{
   y0 = Gather (c0, x0)
   y1 = Gather (c1, x1)
   y2 = Add (y1, c2)
   y3 = Add (y2, y0)
   y4 = LayerNormalization (y3, x2, x3)
   y5 = Identity (y3)
   y6 = com.microsoft.Attention <num_heads: int = 1> (y4, x4)
}
""")
feeds = {
    'x0': np.array([[0]], np.int64),
    'x1': np.array([[0]], np.int64),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
    'x4': np.array([[1.0, 1.0, 1.0]], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 2, outputs
check(outputs[0], np.array([[[3.0]]], np.float32), tolerance=np.array([[[6.08e-07]]], np.float64))
check(outputs[1], np.array([[[1.0]]], np.float32), tolerance=np.array([[[0.00113]]], np.float64))
print("passed")

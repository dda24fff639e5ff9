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
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float x0, int64[1] x1) => (float[1] y8)
   <float c0 =  {0.5}, float c1 =  {3}, float[1] c2 =  {0.044715}, float c3 =  {0.7978846}, float c4 =  {1}>
{
   y0 = Mul (x0, c0)
   y1 = Pow (x0, c1)
   y2 = Mul (y1, c2)
   y3 = Add (y2, x0)
   y4 = Mul (y3, c3)
   y5 = Tanh (y4)
   y6 = Add (y5, c4)
   y7 = Mul (y0, y6)
   y8 = Reshape (y7, x1)
}
""")
feeds = {
    'x0': np.array(1.0, np.float32),
    'x1': np.array([1], np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([0.841192], np.float32), tolerance=np.array([9.92e-07], np.float64))
print("passed")

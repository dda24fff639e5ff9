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
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (uint8[1,2] x0, bool[1] x1) => (uint8[1,2] y2)
   <float c0 =  {1}, uint8[1] c1 =  {0}, float c2 =  {1}, float[2] c3 =  {1,1}>
{
   y0 = DequantizeLinear (x0, c0, c1)
   y1 = Where (x1, y0, c2)
   y2 = QuantizeLinear (y1, c3)
}
""")
feeds = {
    'x0': np.array([[1, 1]], np.uint8),
    'x1': np.array([True], bool),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[1, 1]], np.uint8))
print("passed")

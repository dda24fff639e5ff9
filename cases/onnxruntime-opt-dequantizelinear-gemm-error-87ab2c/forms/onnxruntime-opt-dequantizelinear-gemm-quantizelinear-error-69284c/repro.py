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
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (int16[1,0] x0, float x1, float x2, int16 x3) => (int16[1,1] y2)
   <float[0,1] c0 =  {}>
{
   y0 = DequantizeLinear (x0, x1)
   y1 = Gemm (y0, c0)
   y2 = QuantizeLinear (y1, x2, x3)
}
""")
feeds = {
    'x0': np.zeros((1, 0), np.int16),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1.0, np.float32),
    'x3': np.array(1, np.int16),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[1]], np.int16))
print("passed")

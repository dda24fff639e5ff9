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
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (int64[1] x1) => (int64[4] v4) {
   v4 = Loop (x1, "") <body: graph = body (int64 g0_x1, bool g0_x2) => (bool g0_v8,  g0_v6)
      <int64 g0_c7 =  {2}>
{
      g0_v6 = Identity (g0_x1)
      g0_v8 = Less (g0_x1, g0_c7)
   }>
}
""")
feeds = {'x1': np.array([4], np.int64)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([0, 1, 2, 3], np.int64))
print("passed")

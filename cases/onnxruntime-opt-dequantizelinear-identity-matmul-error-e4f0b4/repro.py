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
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[1] y0, float[1] y2)
   <int8[1,1] c0 =  {1}, float c1 =  {1}, int64 opdiff_nesting_last =  {1}, int64 opdiff_nesting_turns =  {2}, bool opdiff_nesting_cond =  {1}>
{
   y0 = Identity (x0)
   [opdiff_nesting_Loop] opdiff_nesting_stack0 = Loop (opdiff_nesting_turns, opdiff_nesting_cond) <body: graph = body (int64 opdiff_nesting_turn, bool opdiff_nesting_in) => (bool opdiff_nesting_out, float[1] y2_opdiff_inner) {
      y1 = DequantizeLinear (c0, c1)
      y2_opdiff_inner = MatMul (x1, y1)
      [opdiff_nesting_again] opdiff_nesting_out = Identity (opdiff_nesting_in)
   }>
   [opdiff_nesting_stack0_last] y2 = Gather (opdiff_nesting_stack0, opdiff_nesting_last)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 2, outputs
check(outputs[0], np.array([1.0], np.float32))
check(outputs[1], np.array([1.0], np.float32), tolerance=np.array([3.61e-07], np.float64))
print("passed")

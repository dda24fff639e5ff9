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
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x3, bool[1] x4) => (float[1] v5) {
   v1 = Cast <to: int = 1> (x0)
   v2 = Cast <to: int = 1> (v1)
   v5 = If (x4) <then_branch: graph = then_branch () => ( g0_v5) {
      g0_v5 = Identity (v2)
   }, else_branch: graph = else_branch () => ( g1_v5) {
      g1_v5 = Identity (x3)
   }>
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
    'x4': np.array([True], bool),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([1.0], np.float32))
print("passed")

"""
Fails with onnxruntime-opt 1.32.0. It prints "passed" only on a right result.
"""

import faulthandler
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
main (float x0, float[0] x1, int8[1] x2, int8[1] x3) => (float[0] y3) {
   y0 = Mul (x0, x1)
   y1 = MatMulInteger (x2, x3)
   y2 = Cast <to: int = 1> (y1)
   y3 = Mul (y2, y0)
}
""")
feeds = {
    'x0': np.array(1.0, np.float32),
    'x1': np.zeros((0,), np.float32),
    'x2': np.array([1], np.int8),
    'x3': np.array([1], np.int8),
}

faulthandler.dump_traceback_later(100.0, exit=True)
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.zeros((0,), np.float32))
print("passed")

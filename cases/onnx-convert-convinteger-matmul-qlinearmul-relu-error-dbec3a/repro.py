"""
Fails with onnx-convert 1.24.0. It prints "passed" only on a right result.
"""

import os
import numpy as np
import onnx
import onnx.version_converter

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
   opset_import: ["" : 26, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1] x0, float x1, int8 x2, int8[1,1,1] x3, float x4, int8 x5, float x6, int8[1,1,1] x7, int32[1] x8) => (int32[1,1] y3) {
   y0 = com.microsoft.QLinearMul (x0, x1, x2, x3, x4, x5, x6)
   y1 = ConvInteger (y0, x7)
   y2 = Relu (y1)
   y3 = MatMul (y2, x8)
}
""")
feeds = {
    'x0': np.array([1], np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1, np.int8),
    'x3': np.array([[[1]]], np.int8),
    'x4': np.array(1.0, np.float32),
    'x5': np.array(1, np.int8),
    'x6': np.array(1.0, np.float32),
    'x7': np.array([[[1]]], np.int8),
    'x8': np.array([1], np.int32),
}

model = onnx.version_converter.convert_version(model, 13)
model.ir_version = max(model.ir_version, onnx.helper.find_min_ir_version_for(model.opset_import, True))
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[0]], np.int32))
print("passed")

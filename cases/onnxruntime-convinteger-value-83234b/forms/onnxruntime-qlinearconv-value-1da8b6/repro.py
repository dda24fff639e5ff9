import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (uint8[1,2,1] x0, float[1] x1, uint8[1] x2, int8[1,2,1] x3, float[1] x4, int8[1] x5, float[1] x6, uint8[1] x7) => (uint8[1,1,1] y0) {
   y0 = com.microsoft.QLinearConv (x0, x1, x2, x3, x4, x5, x6, x7)
}
""")
feeds = {
    'x0': np.array([[[153], [162]]], np.uint8),
    'x1': np.array([0.18060805], np.float32),
    'x2': np.array([1], np.uint8),
    'x3': np.array([[[92], [116]]], np.int8),
    'x4': np.array([0.1], np.float32),
    'x5': np.array([1], np.int8),
    'x6': np.array([3.0], np.float32),
    'x7': np.array([1], np.uint8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[196]]], np.uint8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

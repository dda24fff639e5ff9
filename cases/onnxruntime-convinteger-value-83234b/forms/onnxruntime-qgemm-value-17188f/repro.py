import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (uint8[1,2] x0, float[1] x1, uint8[1] x2, int8[2,1] x3, float[1] x4, int8[1] x5) => (float[1,1] y0) {
   y0 = com.microsoft.QGemm (x0, x1, x2, x3, x4, x5)
}
""")
feeds = {
    'x0': np.array([[128, 222]], np.uint8),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1], np.uint8),
    'x3': np.array([[75], [106]], np.int8),
    'x4': np.array([1.0], np.float32),
    'x5': np.array([1], np.int8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[32603.0]], np.float32)
tolerance = 0.013
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

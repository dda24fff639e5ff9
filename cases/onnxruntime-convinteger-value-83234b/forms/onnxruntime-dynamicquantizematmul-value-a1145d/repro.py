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
main (float[2] x0, int8[2,1] x1, float[1] x2) => (float[1] y0) {
   y0 = com.microsoft.DynamicQuantizeMatMul (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([1.0, 1.0], np.float32),
    'x1': np.array([[10], [120]], np.int8),
    'x2': np.array([1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([130.0], np.float32)
tolerance = 9.4e-05
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

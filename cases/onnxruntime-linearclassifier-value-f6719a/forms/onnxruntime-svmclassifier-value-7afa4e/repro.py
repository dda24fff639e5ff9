import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1,6] y1) {
   y0, y1 = ai.onnx.ml.SVMClassifier <vectors_per_class: ints = [1, 1, 1, 1], coefficients: floats = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], rho: floats = [1, 1, 1, 1, 1, 1], post_transform: string = "PROBIT", classlabels_ints: ints = [0, 1, 2, 3], kernel_params: floats = [1, 1, 1], support_vectors: floats = [1, 1, 1, -1.9]> (x0)
}
""")
feeds = {'x0': np.array([1.0], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[np.nan, np.nan, -1.2815515, np.nan, -1.2815515, -1.2815515]], np.float32)
tolerance = np.array([[np.inf, np.inf, 1.4095917740376774e-05, np.inf, 1.4095917740376774e-05, 1.4095917740376774e-05]], np.float64)
right = np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance), equal_nan=True)
assert np.all(right | ~np.isfinite(tolerance)), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

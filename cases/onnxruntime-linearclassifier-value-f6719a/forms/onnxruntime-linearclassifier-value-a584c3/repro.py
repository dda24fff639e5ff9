import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (float[2] x0) => (float[1,2] y1) {
   y0, y1 = ai.onnx.ml.LinearClassifier <classlabels_strings: strings = ["a", "b"], coefficients: floats = [1, 1, 0.001, 0], intercepts: floats = [1, 0.5], post_transform: string = "PROBIT"> (x0)
}
""")
feeds = {'x0': np.array([1.0, 1.0], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[np.nan, 0.002506631]], np.float32)
tolerance = np.array([[np.inf, 1.0797559418951753e-06]], np.float64)
right = np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance), equal_nan=True)
assert np.all(right | ~np.isfinite(tolerance)), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

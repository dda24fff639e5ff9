import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 13],
   producer_name: "opdiff"
>
main (float[1,6,1,1] x0) => (float[1,6,1,1] y0) {
   y0 = LRN <size: int = 1> (x0)
}
""")
feeds = {'x0': np.array([[[[1.9021597e+19]], [[1.0]], [[1.0]], [[1.0]], [[1.0]], [[2e+16]]]], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[[2.2928546e-07]], [[0.999925]], [[0.999925]], [[0.999925]], [[0.999925]], [[7.071068e-06]]]], np.float32)
tolerance = np.array([[[[np.inf]], [[np.inf]], [[np.inf]], [[np.inf]], [[np.inf]], [[8.369200404838819e-06]]]], np.float64)
right = np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance), equal_nan=True)
assert np.all(right | ~np.isfinite(tolerance)), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

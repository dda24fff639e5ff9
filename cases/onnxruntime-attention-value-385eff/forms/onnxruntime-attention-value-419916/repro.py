import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 12,
   opset_import: ["" : 24],
   producer_name: "opdiff"
>
main (float[1,1,1,1] x0, float[1,1,15,1] x1, float[1,1,15,1] x2, bool[1,22] x3, float[1,1,7,1] x4, float[1,1,7,1] x5) => (float[1,1,1,22] y3) {
   y0, y1, y2, y3 = Attention <qk_matmul_output_mode: int = 2> (x0, x1, x2, x3, x4, x5)
}
""")
feeds = {
    'x0': np.array([[[[1.0]]]], np.float32),
    'x1': np.full((1, 1, 15, 1), 1.0, np.float32),
    'x2': np.full((1, 1, 15, 1), 1.0, np.float32),
    'x3': np.array([[True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, True, False]], bool),
    'x4': np.full((1, 1, 7, 1), 1.0, np.float32),
    'x5': np.full((1, 1, 7, 1), 1.0, np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, -np.inf]]]], np.float32)
tolerance = 7.9e-07
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

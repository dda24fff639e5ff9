import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1] x0, uint8[1,1,8] x1, float[1] x2, uint8[1] x3, int32[1] x4) => (float[1] y0) {
   y0 = com.microsoft.MatMulNBits <K: int = 1, N: int = 1, block_size: int = 16> (x0, x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.full((1, 1, 8), 1, np.uint8),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1], np.uint8),
    'x4': np.array([0], np.int32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([0.0], np.float32)
tolerance = 1.3e-07
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

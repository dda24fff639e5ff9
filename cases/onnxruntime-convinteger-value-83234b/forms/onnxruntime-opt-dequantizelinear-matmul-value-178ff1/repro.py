import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (int8[2] x0, float x1, uint8[2] x2, float x3) => (float y2) {
   y0 = DequantizeLinear (x0, x1)
   y1 = DequantizeLinear (x2, x3)
   y2 = MatMul (y1, y0)
}
""")
feeds = {
    'x0': np.array([119, 105], np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array([115, 185], np.uint8),
    'x3': np.array(1.0, np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array(33110.0, np.float32)
tolerance = 0.02
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

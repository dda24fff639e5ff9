import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (int32[1] x0, float x1, float[1] x2, float x3) => (float[1] y0, float[1] y1, uint8[1] y3) {
   y0 = DequantizeLinear (x0, x1)
   y1 = Identity (x2)
   y2 = Transpose (y1)
   y3 = QuantizeLinear (y2, x3)
}
""")
feeds = {
    'x0': np.array([1], np.int32),
    'x1': np.array(1.0, np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array(2.0, np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[1])
expected = np.array([1.0], np.float32)
right = np.isclose(actual.astype(float), expected.astype(float), 0, 0, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

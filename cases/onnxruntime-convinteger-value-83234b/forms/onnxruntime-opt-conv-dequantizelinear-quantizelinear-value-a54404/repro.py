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
main (int8[1,2,1] x0, float[1] x1, uint8[1,2,1] x2, float x3, float x4) => (uint8[1,1,1] y3) {
   y0 = DequantizeLinear (x0, x1)
   y1 = DequantizeLinear (x2, x3)
   y2 = Conv (y1, y0)
   y3 = QuantizeLinear (y2, x4)
}
""")
feeds = {
    'x0': np.array([[[106], [126]]], np.int8),
    'x1': np.array([0.0078125], np.float32),
    'x2': np.array([[[121], [220]]], np.uint8),
    'x3': np.array(0.03, np.float32),
    'x4': np.array(1.0, np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[10]]], np.uint8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

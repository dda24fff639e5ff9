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
main (int8[1] x0, float[1] x1, int8[1] x2, float[1] x3, int8[1] x4, bool[1] x5) => (int8[1] y3)
   <float[1] c0 =  {1}, int8[1] c1 =  {1}>
{
   y0 = DequantizeLinear (x0, x1)
   y1 = DequantizeLinear (x2, x3, x4)
   y2 = Where (x5, y0, y1)
   y3 = QuantizeLinear (y2, c0, c1)
}
""")
feeds = {
    'x0': np.array([1], np.int8),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1], np.int8),
    'x3': np.array([1.0], np.float32),
    'x4': np.array([1], np.int8),
    'x5': np.array([True], bool),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

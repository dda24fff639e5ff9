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
main (int8[2] x0, float[1] x1, int8[1] x2) => (int8[2] y2)
   <float[1] c0 =  {1}>
{
   y0 = DequantizeLinear (x0, c0)
   y1 = Softmax (y0)
   y2 = QuantizeLinear (y1, x1, x2)
}
""")
feeds = {
    'x0': np.array([1, 1], np.int8),
    'x1': np.array([0.00562795], np.float32),
    'x2': np.array([1], np.int8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([90, 90], np.int8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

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
main (uint8[1,2] x0, float[1] x1, uint8[1] x2, float[1] x3) => (uint8[1,1] y2)
   <float[2,1] c0 =  {1,1}>
{
   y0 = DequantizeLinear (x0, x1, x2)
   y1 = Gemm (y0, c0)
   y2 = QuantizeLinear (y1, x3)
}
""")
feeds = {
    'x0': np.array([[41, 255]], np.uint8),
    'x1': np.array([0.08], np.float32),
    'x2': np.array([1], np.uint8),
    'x3': np.array([1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[24]], np.uint8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

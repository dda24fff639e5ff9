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
main (float[1,2] x0, float[1] x1, int8[1,2] x2, float[1] x3) => (float[1,1] y3)
   <int8[1] c0 =  {1}, int8[1] c1 =  {1}>
{
   y0 = QuantizeLinear (x0, x1, c0)
   y1 = DequantizeLinear (y0, x1, c0)
   y2 = DequantizeLinear (x2, x3, c1)
   y3 = Gemm <transB: int = 1> (y1, y2)
}
""")
feeds = {
    'x0': np.array([[3.0, 4.0]], np.float32),
    'x1': np.array([0.045605928], np.float32),
    'x2': np.array([[55, 103]], np.int8),
    'x3': np.array([1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[571.8983]], np.float32)
tolerance = 0.00036
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

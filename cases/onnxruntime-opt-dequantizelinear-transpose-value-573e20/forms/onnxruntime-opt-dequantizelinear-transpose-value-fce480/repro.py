import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19],
   producer_name: "opdiff"
>
main (int32[1,2] x0) => (float[2,1] y1)
   <float c0 =  {1}>
{
   y0 = DequantizeLinear (x0, c0)
   y1 = Transpose (y0)
}
""")
feeds = {'x0': np.array([[1, -1]], np.int32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[1.0], [-1.0]], np.float32)
tolerance = 1.3e-07
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26],
   producer_name: "opdiff"
>
main (int16[2] x0) => (float[1] y2)
   <int8[2,1] c0 =  {1,1}, float c1 =  {2}, float c2 =  {1}>
{
   y0 = DequantizeLinear (c0, c1)
   y1 = DequantizeLinear (x0, c2)
   y2 = MatMul (y1, y0)
}
""")
feeds = {'x0': np.array([1, 2], np.int16)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([6.0], np.float32)
tolerance = 3.5e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

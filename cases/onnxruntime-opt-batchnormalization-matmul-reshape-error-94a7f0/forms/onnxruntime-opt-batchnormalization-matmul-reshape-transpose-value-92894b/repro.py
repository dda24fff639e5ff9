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
main (float[1,1] x0) => (float[1,1] y1, float[1,1] y3)
   <float[1,1] c0 =  {1}, int64[2] c1 =  {1,1}, float[1] c2 =  {1}, float[1] c3 =  {1}, float[1] c4 =  {2}, float[1] c5 =  {1}>
{
   y0 = MatMul (x0, c0)
   y1 = Transpose (y0)
   y2 = Reshape (y1, c1)
   y3 = BatchNormalization (y2, c2, c3, c4, c5)
}
""")
feeds = {'x0': np.array([[1.0]], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[1.0]], np.float32)
tolerance = 2.6e-07
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18],
   producer_name: "opdiff"
>
main (float[1,2] x0, float[1] x1, float[1] x2) => (float[1,2] y8)
   <int64[1] c0 =  {1}, int64[1] c1 =  {1}, float[1] c2 =  {1}, float[1] c3 =  {1}>
{
   y0 = ReduceMean (x0, c0)
   y1 = Sub (x0, y0)
   y2 = Pow (x1, y1)
   y3 = ReduceMean (y2, c1)
   y4 = Add (y3, c2)
   y5 = Sqrt (y4)
   y6 = Div (y1, y5)
   y7 = Mul (y6, x2)
   y8 = Add (y7, c3)
}
""")
feeds = {
    'x0': np.array([[1.0, 2.0]], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[0.6464466, 1.3535534]], np.float32)
tolerance = 1.7e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22],
   producer_name: "opdiff"
>
main (float[1,1] x0) => (float[1,1] y4)
   <float[1] c0 =  {0.500001}, float[1] c1 =  {1.4142135}, float[1] c2 =  {1}>
{
   y0 = Mul (x0, c0)
   y1 = Div (x0, c1)
   y2 = Erf (y1)
   y3 = Add (y2, c2)
   y4 = Mul (y0, y3)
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
expected = np.array([[0.84134644]], np.float32)
tolerance = 1.1e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

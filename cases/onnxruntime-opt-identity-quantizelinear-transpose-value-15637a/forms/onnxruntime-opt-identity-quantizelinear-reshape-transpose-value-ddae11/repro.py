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
main (float[1] x0, float[1] x1, int64[1] x2) => (float[1] y0, uint8[1] y2, uint8[1] y4)
   <float[1] c0 =  {1}, float[1] c1 =  {1}>
{
   y0 = Identity (x0)
   y1 = Transpose (y0)
   y2 = QuantizeLinear (y1, c0)
   y3 = Reshape (x1, x2)
   y4 = QuantizeLinear (y3, c1)
}
""")
feeds = {
    'x0': np.array([0.5], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1], np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([0.5], np.float32)
right = np.isclose(actual.astype(float), expected.astype(float), 0, 0, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

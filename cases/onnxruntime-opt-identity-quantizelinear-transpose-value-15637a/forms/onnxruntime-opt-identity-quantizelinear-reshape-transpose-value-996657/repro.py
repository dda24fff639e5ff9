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
main (float[1] x0, int64[1] x1) => (float[1] y0, uint8[1] y3)
   <float c0 =  {1}>
{
   y0 = Identity (x0)
   y1 = Transpose (y0)
   y2 = Reshape (y1, x1)
   y3 = QuantizeLinear (y2, c0)
}
""")
feeds = {
    'x0': np.array([0.8], np.float32),
    'x1': np.array([1], np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([0.8], np.float32)
right = np.isclose(actual.astype(float), expected.astype(float), 0, 0, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

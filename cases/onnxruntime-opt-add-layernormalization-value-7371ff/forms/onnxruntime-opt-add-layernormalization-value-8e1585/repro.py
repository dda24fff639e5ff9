import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23],
   producer_name: "opdiff"
>
main (float16[1,2,1] x0, float16[1,2,1] x1, float16[1] x2) => (float16[1,2,1] y2)
   <float16[1] c0 =  {15360}>
{
   y0 = Add (x0, x1)
   y1 = LayerNormalization <axis: int = 1> (y0, x2)
   y2 = Add (y1, c0)
}
""")
feeds = {
    'x0': np.array([[[1.0], [1.0]]], np.float16),
    'x1': np.array([[[1.0], [2.0]]], np.float16),
    'x2': np.array([1.0], np.float16),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[2e-05], [2.0]]], np.float16)
tolerance = 0.027
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

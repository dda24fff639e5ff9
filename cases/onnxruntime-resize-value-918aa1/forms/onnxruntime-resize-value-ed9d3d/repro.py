import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 6,
   opset_import: ["" : 11],
   producer_name: "opdiff"
>
main (int8[1,1,1,1] x0, float[0] x1, float[0] x2, int64[4] x3) => (int8[1,2,1,1] y0) {
   y0 = Resize <mode: string = "cubic"> (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.array([[[[-2]]]], np.int8),
    'x1': np.zeros((0,), np.float32),
    'x2': np.zeros((0,), np.float32),
    'x3': np.array([1, 2, 1, 1], np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[[-2]], [[-2]]]], np.int8)
tolerance = 1.1
right = (actual == expected) | (abs(actual.astype(float) - expected.astype(float)).clip(1) <= tolerance)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[2] x0, float x1, float x2, int8 x3) => (int8[2] y0) {
   y0 = com.microsoft.QLinearSoftmax <opset: int = 1> (x0, x1, "", x2, x3)
}
""")
feeds = {
    'x0': np.array([1, 2], np.int8),
    'x1': np.array(3.0, np.float32),
    'x2': np.array(0.009968668, np.float32),
    'x3': np.array(1, np.int8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([6, 97], np.int8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

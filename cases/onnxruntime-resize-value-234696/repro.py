import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 12,
   opset_import: ["" : 24],
   producer_name: "opdiff"
>
main (int8[1,1,1,2] x0, float[1] x1) => (int8[1,1,1,4] y0) {
   y0 = Resize <mode: string = "cubic", antialias: int = 1, axes: ints = [3]> (x0, "", x1)
}
""")
feeds = {
    'x0': np.array([[[[35, 1]]]], np.int8),
    'x1': np.array([2.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[[39, 27, 9, -3]]]], np.int8)
tolerance = 2.2
right = (actual == expected) | (abs(actual.astype(float) - expected.astype(float)).clip(1) <= tolerance)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

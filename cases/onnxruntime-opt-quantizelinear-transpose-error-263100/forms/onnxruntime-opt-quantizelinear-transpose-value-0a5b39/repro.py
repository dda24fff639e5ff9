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
main (float[2,2] x0, float[2,2] x1) => (uint8[2,2] y2) {
   y0 = Transpose <perm: ints = [1, 0]> (x0)
   y1 = QuantizeLinear <block_size: int = 1> (y0, x1)
   y2 = Transpose (y1)
}
""")
feeds = {
    'x0': np.array([[1.0, 2.0], [1.0, 1.0]], np.float32),
    'x1': np.array([[1.0, 1.0], [2.0, 1.0]], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[1, 1], [1, 1]], np.uint8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

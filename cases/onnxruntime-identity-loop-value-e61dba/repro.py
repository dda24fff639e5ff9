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
main (string[1] c0, int64[1] c1, bool c2) => (string[2,1] v4) {
   v4 = Loop (c1, c2) <body: graph = body (int64 g0_x1, bool g0_x2) => (bool g0_v4,  g0_v5) {
      g0_v4 = Identity (g0_x2)
      g0_v5 = Identity (c0)
   }>
}
""")
feeds = {
    'c0': np.array(['a'], object),
    'c1': np.array([2], np.int64),
    'c2': np.array(True, bool),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([['a'], ['a']], object)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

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
main (string[1] v2, bool c6) => (string[3,1] v8) {
   v7, v8 = Loop ("", c6, v2) <body: graph = body (int64 g0_x6, bool g0_x7,  g0_x8) => (bool g0_v10,  g0_v11,  g0_v12) {
      g0_v9 = Constant <value: tensor = int64 {2}> ()
      g0_v10 = Less (g0_x6, g0_v9)
      g0_v11 = Identity (g0_x8)
      g0_v12 = Identity (g0_x8)
   }>
}
""")
feeds = {
    'v2': np.array(['a'], object),
    'c6': np.array(True, bool),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([['a'], ['a'], ['a']], object)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

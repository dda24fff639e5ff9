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
main (string[1] x0, bool c1) => (string[2,1] v3) {
   v2, v3 = Loop ("", c1, x0) <body: graph = body (int64 g0_x1, bool g0_x2,  g0_x3) => (bool g0_v7,  g0_v8,  g0_v9)
      <int64 g0_c6 =  {1}>
{
      g0_v7 = Less (g0_x1, g0_c6)
      g0_v8 = Identity (g0_x3)
      g0_v9 = Identity (g0_x3)
   }>
}
""")
feeds = {
    'x0': np.array(['a'], object),
    'c1': np.array(True, bool),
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

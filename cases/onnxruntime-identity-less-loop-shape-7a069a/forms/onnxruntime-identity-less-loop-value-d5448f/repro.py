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
main (int64[1] c1, int64 v2_start) => (int64 v2) {
   v2 = Loop (c1, "", v2_start) <body: graph = body (int64 g0_x1, bool g0_x2,  v2_before) => (bool g0_v9,  v2_after)
      <int64 g0_c8 =  {1}>
{
      g0_v9 = Less (g0_x1, g0_c8)
      v2_after = Identity (g0_x1)
   }>
}
""")
feeds = {
    'c1': np.array([3], np.int64),
    'v2_start': np.array(1, np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array(2, np.int64)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

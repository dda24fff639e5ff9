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
main (int32[1] x0, bool c8) => (float[3,1] v12)
   <float c1 =  {1}>
{
   v2 = DequantizeLinear (x0, c1)
   v4 = Transpose (v2)
   v12 = Loop ("", c8) <body: graph = body (int64 g0_x8, bool g0_x9) => (bool g0_v19,  g0_v17)
      <int64 g0_c18 =  {2}>
{
      g0_v17 = Identity (v4)
      g0_v19 = Less (g0_x8, g0_c18)
   }>
}
""")
feeds = {
    'x0': np.array([1], np.int32),
    'c8': np.array(True, bool),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

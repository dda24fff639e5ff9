import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[0] v5, float[0,0] v2_2) => (float[0] v7) {
   v7 = Scan (v5, v2_2) <body: graph = body ( g0_x7,  g0_x9) => ( g0_v11) {
      g0_v11 = Identity (g0_x9)
   }, num_scan_inputs: int = 1, scan_input_axes: ints = [1]>
}
""")
feeds = {
    'v5': np.zeros((0,), np.float32),
    'v2_2': np.zeros((0, 0), np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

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
main (float[2,0] c0) => (float[0,2] v6) {
   v6 = Scan (c0) <body: graph = body ( g0_x5) => ( g0_v7) {
      g0_v7 = Identity (g0_x5)
   }, num_scan_inputs: int = 1, scan_output_axes: ints = [1]>
}
""")
feeds = {'c0': np.zeros((2, 0), np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

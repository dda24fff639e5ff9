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
main (float[0,1,1,1] x0, float[0,1,1,1] x1, float[0,2,1,1] x2) => (float[0,0,1,1] y0) {
   y0 = DeformConv (x0, x1, x2)
}
""")
feeds = {
    'x0': np.zeros((0, 1, 1, 1), np.float32),
    'x1': np.zeros((0, 1, 1, 1), np.float32),
    'x2': np.zeros((0, 2, 1, 1), np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[1,1,1] x1, float[1,1,1] x2) => (float[1,1,1,1] y2) {
   y0, "", "", y1 = com.microsoft.MultiHeadAttention <num_heads: int = 1> (x0, x1, x2)
   y2 = Identity (y1)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[[1.0]]], np.float32),
    'x2': np.array([[[1.0]]], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 21, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[1,n] x1, float[n] x2, float[1,1,1] x3) => (float[?,?,?] y1) {
   y0 = com.microsoft.Attention <num_heads: int = 1> (x0, x1, x2)
   y1 = Concat <axis: int = 1> (y0, x3)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[1.0, 1.0, 1.0]], np.float32),
    'x2': np.array([1.0, 1.0, 1.0], np.float32),
    'x3': np.array([[[1.0]]], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1] x0, uint8[1,1,8] x1, float[1] x2, float[n] x3) => (float[?] y0) {
   y0 = com.microsoft.MatMulNBits <K: int = 1, N: int = 1, block_size: int = 16> (x0, x1, x2, "", "", x3)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.full((1, 1, 8), 1, np.uint8),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 12],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1, float[1] x2, float[1] x3, float[1] x4) => (float[1] y0) {
   y0, "", "", y1, y2 = BatchNormalization (x0, x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
    'x4': np.array([1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

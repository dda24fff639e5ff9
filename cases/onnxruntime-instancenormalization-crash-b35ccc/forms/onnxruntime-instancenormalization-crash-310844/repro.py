import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22],
   producer_name: "opdiff"
>
main (float16[1,1,0] x0, float16[1] x1, float16[1] x2) => (float16[1,1,0] y0) {
   y0 = InstanceNormalization (x0, x1, x2)
}
""")
feeds = {
    'x0': np.zeros((1, 1, 0), np.float16),
    'x1': np.array([1.0], np.float16),
    'x2': np.array([1.0], np.float16),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

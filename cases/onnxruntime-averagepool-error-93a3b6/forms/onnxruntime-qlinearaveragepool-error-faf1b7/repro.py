import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1,1,1] x0, float x1, int8 x2, float x3) => (int8[1,1,1] y0) {
   y0 = com.microsoft.QLinearAveragePool <pads: ints = [1, 1], strides: ints = [3], kernel_shape: ints = [1]> (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.array([[[1]]], np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1, np.int8),
    'x3': np.array(1.0, np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

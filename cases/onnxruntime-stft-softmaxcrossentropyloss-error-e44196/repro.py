import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 20],
   producer_name: "opdiff"
>
main (float[0,1,1] x0, int64 x1, int64 x2, int64[0,1,2] x3) => (float y1) {
   y0 = STFT (x0, x1, "", x2)
   y1 = SoftmaxCrossEntropyLoss (y0, x3)
}
""")
feeds = {
    'x0': np.zeros((0, 1, 1), np.float32),
    'x1': np.array(1, np.int64),
    'x2': np.array(1, np.int64),
    'x3': np.zeros((0, 1, 2), np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

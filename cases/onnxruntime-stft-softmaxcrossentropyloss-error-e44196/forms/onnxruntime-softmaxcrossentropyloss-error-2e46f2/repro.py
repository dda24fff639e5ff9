import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 13],
   producer_name: "opdiff"
>
main (float[1,1,1,0] x0, int64[1,1,0] x1) => (float y0) {
   y0 = SoftmaxCrossEntropyLoss (x0, x1)
}
""")
feeds = {
    'x0': np.zeros((1, 1, 1, 0), np.float32),
    'x1': np.zeros((1, 1, 0), np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1,1,1] x0) => (int8[1,1,1] y0) {
   y0 = com.microsoft.NhwcMaxPool <pads: ints = [1, 3], dilations: ints = [2], kernel_shape: ints = [3]> (x0)
}
""")
feeds = {'x0': np.array([[[1]]], np.int8)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

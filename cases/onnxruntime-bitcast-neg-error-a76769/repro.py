import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27],
   producer_name: "opdiff"
>
main (float16[1] x0) => (float16[1] y2) {
   y0 = Neg (x0)
   y1 = BitCast <to: int = 10> (y0)
   y2 = Neg (y1)
}
""")
feeds = {'x0': np.array([-1.0], np.float16)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

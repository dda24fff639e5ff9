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
main (float16[0,2,3] x0, int64[4] x1) => (float16[0,0,1,2] y0) {
   y0 = AffineGrid (x0, x1)
}
""")
feeds = {
    'x0': np.zeros((0, 2, 3), np.float16),
    'x1': np.array([0, 1, 0, 1], np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (0, 0, 1, 2), f"the shape is {actual.shape}"
print("passed")

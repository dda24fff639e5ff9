import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float x0, float[1] x1) => (float[1] y2) {
   y0 = Neg (x0)
   y1 = Dropout (x1, y0)
   y2 = Identity (y1)
}
""")
feeds = {
    'x0': np.array(-0.0, np.float32),
    'x1': np.array([1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (1,), f"the shape is {actual.shape}"
print("passed")

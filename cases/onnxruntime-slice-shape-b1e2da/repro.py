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
main (float[1] x0, int64[1] x1, int64[1] x2, int64[1] x3) => (float[0] y0) {
   y0 = Slice (x0, x1, x2, "", x3)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1], np.int64),
    'x2': np.array([2147483647], np.int64),
    'x3': np.array([-1], np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (0,), f"the shape is {actual.shape}"
print("passed")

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
main (float[2,1,1] x0, int64[6] x1, int64[3] x2) => (float[3,3,3] y2) {
   y0 = Transpose <perm: ints = [2, 1, 0]> (x0)
   y1 = Pad (y0, x1, "", x2)
   y2 = Transpose (y1)
}
""")
feeds = {
    'x0': np.array([[[1.0]], [[1.0]]], np.float32),
    'x1': np.array([1, 1, 1, 1, 1, 0], np.int64),
    'x2': np.array([1, 0, 2], np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert actual.shape == (3, 3, 3), f"the shape is {actual.shape}"
print("passed")

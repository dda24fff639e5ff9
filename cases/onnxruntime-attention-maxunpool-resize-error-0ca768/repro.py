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
main (float[1,1,1,2] x0, int64[1,1,1,2] x1, float[1,1,1,4] x2, float[1,1,1,1] x3, int64[4] x4) => (float[1,1,1,1] y3) {
   y0 = MaxUnpool <kernel_shape: ints = [1, 3]> (x0, x1, "")
   y1, "", "", y2 = Attention (y0, x2, x3)
   y3 = Resize (y2, "", "", x4)
}
""")
feeds = {
    'x0': np.array([[[[1.0, 1.0]]]], np.float32),
    'x1': np.array([[[[1, 1]]]], np.int64),
    'x2': np.array([[[[1.0, 1.0, 1.0, 1.0]]]], np.float32),
    'x3': np.array([[[[1.0]]]], np.float32),
    'x4': np.array([1, 1, 1, 1], np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

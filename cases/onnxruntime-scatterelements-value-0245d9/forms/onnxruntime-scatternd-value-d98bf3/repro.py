import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26],
   producer_name: "opdiff"
>
main (float[1] x0, int64[2,1] x1, float[2] x2) => (float[1] y0) {
   y0 = ScatterND <reduction: string = "max"> (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([[0], [0]], np.int64),
    'x2': np.array([np.nan, -1.0], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert str(actual[(0,)]) != '-1.0', '-1.0 should be nan or 1'
print("passed")

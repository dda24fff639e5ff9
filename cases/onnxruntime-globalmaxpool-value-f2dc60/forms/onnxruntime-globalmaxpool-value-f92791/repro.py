import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22],
   producer_name: "opdiff"
>
main (float[1,1,3,3] x0) => (float[1,1,1,1] y0) {
   y0 = GlobalMaxPool (x0)
}
""")
feeds = {'x0': np.array([[[[1.0, 2.0, 1.0], [1.0, 1.0, np.nan], [1.0, 1.0, 1.0]]]], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert str(actual[(0, 0, 0, 0)]) != '1.0', '1.0 should be nan or 2'
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (double[1] x0, string[1] x1) => (string[1] y0) {
   y0 = CastLike (x0, x1)
}
""")
feeds = {
    'x0': np.array([134217728.0], np.float64),
    'x1': np.array(['a'], object),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert str(actual[(0,)]) != '1.3421773e+08', '1.3421773e+08 should be a text that reads as 134217728.0'
print("passed")

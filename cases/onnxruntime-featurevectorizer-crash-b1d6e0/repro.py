import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 21, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (float[0,1] x0, float[0,1] x1) => (float[0,2] y0) {
   y0 = ai.onnx.ml.FeatureVectorizer <inputdimensions: ints = [1, 1]> (x0, x1)
}
""")
feeds = {
    'x0': np.zeros((0, 1), np.float32),
    'x1': np.zeros((0, 1), np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 15],
   producer_name: "opdiff"
>
main (float[15] x0) => (uint8[15] y0) {
   y0 = Bernoulli <dtype: int = 2> (x0)
}
""")
feeds = {'x0': np.full((15,), 1.0, np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
count = np.sum(abs(actual).ravel()[0:15].astype(float) <= 0.0)
assert 0 <= count <= 14, f"{count} is no matter of chance"
print("passed")

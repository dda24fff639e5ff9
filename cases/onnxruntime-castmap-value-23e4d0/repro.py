import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (map(int64, float[]) x0) => (string[1,1] y0) {
   y0 = ai.onnx.ml.CastMap <cast_to: string = "TO_STRING"> (x0)
}
""")
feeds = {'x0': {0: 0.2107374370098114}}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
assert str(actual[(0, 0)]) != '0.210737', '0.210737 should be a text that reads as 0.2107374370098114'
print("passed")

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
main (int64[1,1,3] x0) => (int64[1,1,3] y0) {
   y0 = ai.onnx.ml.Imputer <imputed_value_int64s: ints = [1, 0, 1]> (x0)
}
""")
feeds = {'x0': np.array([[[1, 0, 1]]], np.int64)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[1, 0, 1]]], np.int64)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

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
main (int8[1,1,2] x0, uint8[1,1,2] x1) => (int32[1,1,1] y0) {
   y0 = ConvInteger (x0, x1)
}
""")
feeds = {
    'x0': np.array([[[44, 102]]], np.int8),
    'x1': np.array([[[226, 224]]], np.uint8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[32792]]], np.int32)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

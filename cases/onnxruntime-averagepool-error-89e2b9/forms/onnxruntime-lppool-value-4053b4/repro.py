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
main (float[1,1,9] x0) => (float[1,1,5] y0) {
   y0 = LpPool <auto_pad: string = "SAME_UPPER", strides: ints = [2], dilations: ints = [2], kernel_shape: ints = [2], ceil_mode: int = 1> (x0)
}
""")
feeds = {'x0': np.full((1, 1, 9), 1.0, np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[1.0, 1.4142135, 1.4142135, 1.4142135, 1.0]]], np.float32)
tolerance = 2.9e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

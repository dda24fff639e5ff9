import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[2,2,1] x1, float[2,2,2] x2, float[2,4] x3) => (float[1,2,1,2] y0) {
   y0 = RNN <hidden_size: int = 2, direction: string = "bidirectional", activations: strings = ["HardSigmoid", "ThresholdedRelu"]> (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[[1.0], [1.0]], [[1.0], [1.0]]], np.float32),
    'x2': np.full((2, 2, 2), 1.0, np.float32),
    'x3': np.array([[1.0, 1.0, 1.0, 1.0], [1.0, 0.1, 1.0, -1.0]], np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[[1.0, 1.0]], [[3.0, 0.0]]]], np.float32)
tolerance = 1.6e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

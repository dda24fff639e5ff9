import ctypes
import os
from pathlib import Path
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

case = Path(__file__).parent
model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[2,32,1] x1, float[2,32,32] x2, float[2,64] x3) => (float[1,2,1,32] y0) {
   y0 = RNN <hidden_size: int = 32, direction: string = "bidirectional", activations: strings = ["Relu", "ThresholdedRelu"]> (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.array([[[0.0]]], np.float32),
    'x1': np.full((2, 32, 1), 1.0, np.float32),
    'x2': np.full((2, 32, 32), 1.0, np.float32),
    'x3': onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/input_3.pb").read_bytes())),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 4
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[[[2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0]], [[2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 0.0, 2.0]]]], np.float32)
tolerance = 5e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 21],
   producer_name: "opdiff"
>
main (float[4,2] x0, int64 x1) => (float[16,1] y0) {
   y0 = DFT <inverse: int = 1, onesided: int = 1> (x0, x1)
}
""")
feeds = {
    'x0': np.full((4, 2), 1.0, np.float32),
    'x1': np.array(16, np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[0.4375], [0.0625], [-0.23927669], [-0.24957572], [-0.0625], [0.0625], [0.010723305], [-0.08736405], [-0.0625], [0.0625], [0.11427669], [0.02102233], [-0.0625], [0.0625], [0.3642767], [0.56591743]], np.float32)
tolerance = 8.8e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

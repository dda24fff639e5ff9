import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 6,
   opset_import: ["" : 11],
   producer_name: "opdiff"
>
main (float[2] x0, float[2] x1, float[0] x2, int64[1] x3) => (float[2] y0) {
   y0 = Resize <coordinate_transformation_mode: string = "tf_crop_and_resize"> (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.array([1.0, 1.0], np.float32),
    'x1': np.array([1.0, 2.0], np.float32),
    'x2': np.zeros((0,), np.float32),
    'x3': np.array([2], np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([1.0, 0.0], np.float32)
tolerance = np.array([np.inf, 0.0], np.float64)
right = np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance), equal_nan=True)
assert np.all(right | ~np.isfinite(tolerance)), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
"""

import os
import tempfile
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 20],
   producer_name: "opdiff",
   metadata_props: ["opdiff.session": "saved_and_reloaded"]
>
main (float16[1,3,4] x0, int64[5] x1) => (float16[1,1,1,1,3] y0) {
   y0 = AffineGrid (x0, x1)
}
""")
feeds = {
    'x0': np.full((1, 3, 4), 1.0, np.float16),
    'x1': np.full((5,), 1, np.int64),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
path = os.path.join((folder := tempfile.TemporaryDirectory()).name, "model.onnx")
options.optimized_model_filepath = path
ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
options.optimized_model_filepath, options.graph_optimization_level = "", ort.GraphOptimizationLevel.ORT_DISABLE_ALL
session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[[[1.0, 1.0, 1.0]]]]], np.float16), tolerance=np.array([[[[[0.00765, 0.00765, 0.00765]]]]], np.float64))
print("passed")

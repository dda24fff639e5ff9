"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
"""

import os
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


def check_among(elements, ranges):  # The specification allows any of these.
    for actual in np.asarray(elements).tolist():
        assert any(low <= actual <= high or (low != low and actual != actual) for low, high in ranges), f"{actual} is outside {ranges}"

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (float[4] x0) => (int64[1] y0) {
   y0, y1 = ai.onnx.ml.LinearClassifier <classlabels_ints: ints = [0, 1], coefficients: floats = [1, 1, 1, 1, 1, 1, 1, 1]> (x0)
}
""")
feeds = {'x0': np.array([1.0, 1.0, 1.0, 1.0], np.float32)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([0], np.int64), tolerance=np.array([np.inf], np.float64))
check_among(np.ravel(outputs[0])[[0]], [[0, 0], [1, 1]])
print("passed")

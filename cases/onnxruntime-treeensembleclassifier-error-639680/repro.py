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

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 14, "ai.onnx.ml" : 3],
   producer_name: "opdiff"
>
main (float[1,1] x0) => (float[1,2] y1) {
   y0, y1 = ai.onnx.ml.TreeEnsembleClassifier <nodes_treeids: ints = [0, 0, 0], nodes_nodeids: ints = [0, 1, 2], nodes_featureids: ints = [0, 1, 1], nodes_modes: strings = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values: floats = [1, 1, 1], nodes_truenodeids: ints = [1, 1, 1], nodes_falsenodeids: ints = [2, 1, 1], class_treeids: ints = [0, 0], class_nodeids: ints = [1, 2], class_ids: ints = [1, 1], class_weights: floats = [1, 1], classlabels_int64s: ints = [1, 0], base_values_as_tensor: tensor = double[1] {1}> (x0)
}
""")
feeds = {'x0': np.array([[1.0]], np.float32)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[0.0, 1.0]], np.float32), tolerance=np.array([[np.inf, np.inf]], np.float64))
print("passed")

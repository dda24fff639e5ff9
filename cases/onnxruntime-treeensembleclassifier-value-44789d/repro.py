import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1,4] y1) {
   y0, y1 = ai.onnx.ml.TreeEnsembleClassifier <classlabels_int64s: ints = [1, 0, 2, -1], nodes_treeids: ints = [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], nodes_nodeids: ints = [0, 1, 2, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], nodes_featureids: ints = [0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1], nodes_modes: strings = ["BRANCH_NEQ", "LEAF", "LEAF", "BRANCH_NEQ", "BRANCH_NEQ", "BRANCH_NEQ", "LEAF", "LEAF", "BRANCH_NEQ", "BRANCH_NEQ", "LEAF", "LEAF", "LEAF", "LEAF"], nodes_values: floats = [1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1], nodes_truenodeids: ints = [1, 1, 1, 1, 3, 5, 1, 1, 7, 9, 1, 1, 1, 1], nodes_falsenodeids: ints = [2, 1, 1, 2, 4, 6, 1, 1, 8, 10, 1, 1, 1, 1], class_treeids: ints = [0, 0, 1, 1, 1, 1, 1, 1], class_nodeids: ints = [1, 2, 3, 4, 7, 8, 9, 10], class_ids: ints = [1, 1, 1, 1, 1, 1, 1, 1], class_weights: floats = [1, 0, 1, 1, 1, 1, 0.3, 1], post_transform: string = "PROBIT"> (x0)
}
""")
feeds = {'x0': np.array([1.0], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[np.nan, -0.5244005, np.nan, np.nan]], np.float32)
tolerance = np.array([[np.inf, 1.645241336401126e-06, np.inf, np.inf]], np.float64)
right = np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance), equal_nan=True)
assert np.all(right | ~np.isfinite(tolerance)), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

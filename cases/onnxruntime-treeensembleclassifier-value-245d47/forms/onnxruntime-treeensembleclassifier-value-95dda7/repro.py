import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 14, "ai.onnx.ml" : 3],
   producer_name: "opdiff"
>
main (float[1,1] x0) => (float[1,2] y1) {
   y0, y1 = ai.onnx.ml.TreeEnsembleClassifier <classlabels_int64s: ints = [0, 1], nodes_treeids: ints = [0, 0, 0], nodes_nodeids: ints = [0, 1, 2], nodes_featureids: ints = [0, 1, 1], nodes_modes: strings = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values: floats = [1, 1, 1], nodes_truenodeids: ints = [1, 1, 1], nodes_falsenodeids: ints = [2, 1, 1], class_treeids: ints = [0, 0, 0], class_nodeids: ints = [1, 1, 2], class_ids: ints = [1, 0, 1], class_weights: floats = [1, 1, 1], base_values: floats = [1, 1]> (x0)
}
""")
feeds = {'x0': np.array([[1.0]], np.float32)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
actual = np.asarray(outputs[0])
expected = np.array([[2.0, 2.0]], np.float32)
tolerance = 5.9e-07
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

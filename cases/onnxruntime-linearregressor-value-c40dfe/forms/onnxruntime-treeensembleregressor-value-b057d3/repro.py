import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 12,
   opset_import: ["" : 24, "ai.onnx.ml" : 3],
   producer_name: "opdiff"
>
main (float[1,1] x0) => (float[1,1] y0) {
   y0 = ai.onnx.ml.TreeEnsembleRegressor <n_targets: int = 1, nodes_treeids: ints = [0, 0, 0, 1], nodes_nodeids: ints = [0, 1, 2, 0], nodes_featureids: ints = [0, 1, 1, 1], nodes_modes: strings = ["BRANCH_LT", "LEAF", "LEAF", "LEAF"], nodes_truenodeids: ints = [1, 1, 1, 1], nodes_falsenodeids: ints = [2, 1, 1, 1], target_treeids: ints = [0, 0, 1], target_nodeids: ints = [1, 2, 0], target_ids: ints = [0, 0, 0], nodes_values_as_tensor: tensor = float[4] {1,1,1,1}, target_weights_as_tensor: tensor = float[3] {1,1,1}, post_transform: string = "SOFTMAX"> (x0)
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
expected = np.array([[1.0]], np.float32)
tolerance = 2.6e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

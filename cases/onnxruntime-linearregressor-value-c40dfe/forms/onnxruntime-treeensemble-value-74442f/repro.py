import ctypes
import os
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 16, "ai.onnx.ml" : 5],
   producer_name: "opdiff"
>
main (float[1,1] x0) => (float[1,1] y0) {
   y0 = ai.onnx.ml.TreeEnsemble <tree_roots: ints = [1], nodes_featureids: ints = [0, 0, 0, 0, 0, 0, 0, 0], nodes_modes: tensor = uint8[8] {0,0,0,0,0,0,0,0}, nodes_splits: tensor = float[8] {1,1,1,1,1,1,1,1}, nodes_truenodeids: ints = [1, 1, 1, 1, 1, 1, 1, 1], nodes_trueleafs: ints = [1, 1, 1, 1, 1, 1, 1, 1], nodes_falsenodeids: ints = [1, 1, 1, 1, 1, 1, 1, 1], nodes_falseleafs: ints = [1, 1, 1, 1, 1, 1, 1, 1], leaf_targetids: ints = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0], leaf_weights: tensor = float[10] {-1.2922717,0.5358832,-1.0525336,0.7950244,0.5648282,1.1002086,0.351611,0.6584506,-0.4866889,-0.5203777}, n_targets: int = 1, post_transform: int = 3> (x0)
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

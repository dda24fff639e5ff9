"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
Kernels differ from CPU to CPU. This one had: avx avx2 avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vpopcntdq avx512bw avx512cd avx512dq avx512f avx512ifma avx512vbmi avx512vl f16c fma sse4_1 sse4_2.
"""

import ctypes
import os
import platform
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
   ir_version: 12,
   opset_import: ["" : 24, "ai.onnx.ml" : 5],
   producer_name: "opdiff"
>
main (float[1,1] x0) => (float[1,1] y0) {
   y0 = ai.onnx.ml.TreeEnsemble <tree_roots: ints = [0, 1, 2], nodes_featureids: ints = [0, 0, 0], nodes_modes: tensor = uint8[3] {0,0,0}, nodes_splits: tensor = float[3] {1,1,1}, nodes_truenodeids: ints = [1, 1, 1], nodes_trueleafs: ints = [1, 1, 1], nodes_falsenodeids: ints = [1, 1, 1], nodes_falseleafs: ints = [1, 1, 1], leaf_targetids: ints = [0, 0, 0, 0, 0, 0], leaf_weights: tensor = float[6] {1,1,1,1,1,1}, n_targets: int = 1, post_transform: int = 1> (x0)
}
""")
feeds = {'x0': np.array([[1.0]], np.float32)}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[1.0]], np.float32), tolerance=np.array([[2.41e-06]], np.float64))
print("passed")

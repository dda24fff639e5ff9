"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
Kernels differ from CPU to CPU. This one had: cortex-a53.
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
   ir_version: 13,
   opset_import: ["" : 26],
   producer_name: "opdiff"
>
main (float[45] x0, float[45] x1) => (float[45] y0) {
   y0 = RMSNormalization <stash_type: int = 11> (x0, x1)
}
""")
feeds = {
    'x0': np.array([0.83720475, 1.8738624, 2.2605371, 2.9531047, 1.0284873, 1.6754907, 1.0, 1.0, 1.0, 3.2022023, 1.0, 1.0, 1.0, 1.0, 1.0, 0.2673379, 2.8187127, 0.52972925, 1.0, 1.0, 2.968993, 1.715014, 2.1603673, 3.8644109, 3.793301, 3.2592213, 2.726859, 1.3907557, 1.7873138, 1.2184334, 1.6243755, 2.4385993, 3.8212655, 2.807456, 0.80506355, 1.5536705, 1.4279411, 2.6136103, 2.7809248, 2.323846, 1.1726294, 3.2393255, 0.94184697, 3.4890828, 1.3220584], np.float32),
    'x1': np.full((45,), 1.0, np.float32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([0.39350793, 0.8807638, 1.062511, 1.3880357, 0.4834157, 0.78752404, 0.4700259, 0.4700259, 0.4700259, 1.505118, 0.4700259, 0.4700259, 0.4700259, 0.4700259, 0.4700259, 0.12565573, 1.324868, 0.24898647, 0.4700259, 0.4700259, 1.3955036, 0.80610096, 1.0154285, 1.8163732, 1.7829498, 1.5319184, 1.2816944, 0.6536912, 0.8400838, 0.57269526, 0.76349854, 1.1462048, 1.7960937, 1.3195771, 0.3784007, 0.7302654, 0.6711693, 1.2284645, 1.3071067, 1.0922679, 0.5511662, 1.5225669, 0.44269246, 1.6399593, 0.6214017], np.float32), tolerance=np.array([8.15e-08, 1.85e-07, 2.33e-07, 3.07e-07, 1.01e-07, 1.47e-07, 8.8e-08, 8.8e-08, 8.8e-08, 2.87e-07, 8.8e-08, 8.8e-08, 8.8e-08, 8.8e-08, 8.8e-08, 2.88e-08, 2.55e-07, 4.71e-08, 8.8e-08, 8.8e-08, 3.13e-07, 1.71e-07, 2.02e-07, 3.61e-07, 3.65e-07, 3.03e-07, 2.47e-07, 1.23e-07, 1.6e-07, 1.14e-07, 1.46e-07, 2.32e-07, 3.59e-07, 2.99e-07, 7.29e-08, 1.4e-07, 1.34e-07, 2.57e-07, 2.92e-07, 2.15e-07, 1.09e-07, 2.98e-07, 8.97e-08, 3.46e-07, 1.33e-07], np.float64))
print("passed")

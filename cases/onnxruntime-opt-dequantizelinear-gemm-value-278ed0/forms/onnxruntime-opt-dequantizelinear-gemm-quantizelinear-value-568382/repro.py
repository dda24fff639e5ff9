"""
Fails with onnxruntime-opt 1.32.0. It prints "passed" only on a right result.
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
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float[1,1] x0, float[1] x1, float[1] x2, uint8[1] x3, uint8[1,1] x4, float[1] x5, uint8[1] x6, int32[1] x7, float[1] x8) => (float[1,1] y4) {
   y0 = QuantizeLinear (x0, x1)
   y1 = DequantizeLinear (y0, x2, x3)
   y2 = DequantizeLinear (x4, x5, x6)
   y3 = DequantizeLinear (x7, x8)
   y4 = Gemm (y1, y2, y3)
}
""")
feeds = {
    'x0': np.array([[1.0]], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([0], np.uint8),
    'x4': np.array([[1]], np.uint8),
    'x5': np.array([1.0], np.float32),
    'x6': np.array([0], np.uint8),
    'x7': np.array([1], np.int32),
    'x8': np.array([2.0], np.float32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[3.0]], np.float32), tolerance=np.array([[1.21e-06]], np.float64))
print("passed")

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
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (int8[1,2] x0, float[1] x1, int8[1] x2, float[1] x3) => (uint8[1,2] y3)
   <float[2,2] c0 =  {1,-1,1,0.5}>
{
   y0 = DequantizeLinear (x0, x1, x2)
   y1 = Identity (y0)
   y2 = Gemm (y1, c0)
   y3 = QuantizeLinear (y2, x3)
}
""")
feeds = {
    'x0': np.array([[1, 1]], np.int8),
    'x1': np.array([0.035942454], np.float32),
    'x2': np.array([91], np.int8),
    'x3': np.array([0.015625], np.float32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[0, 104]], np.uint8))
print("passed")

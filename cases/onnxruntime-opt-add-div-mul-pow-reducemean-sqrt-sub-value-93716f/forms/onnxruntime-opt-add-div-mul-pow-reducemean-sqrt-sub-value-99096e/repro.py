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
   ir_version: 8,
   opset_import: ["" : 15],
   producer_name: "opdiff"
>
main (float[2] x0, float[1] x1, float[1] x2, float[1] x3) => (float[2] y8)
   <float[1] c0 =  {1}>
{
   y0 = ReduceMean <axes: ints = [-1]> (x0)
   y1 = Sub (y0, x0)
   y2 = Pow (y1, x1)
   y3 = ReduceMean <axes: ints = [-1]> (y2)
   y4 = Add (y3, c0)
   y5 = Sqrt (y4)
   y6 = Div (y1, y5)
   y7 = Mul (y6, x2)
   y8 = Add (y7, x3)
}
""")
feeds = {
    'x0': np.array([1.0, 3.0], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([2.0, 0.0], np.float32), tolerance=np.array([4.16e-06, 4.16e-06], np.float64))
print("passed")

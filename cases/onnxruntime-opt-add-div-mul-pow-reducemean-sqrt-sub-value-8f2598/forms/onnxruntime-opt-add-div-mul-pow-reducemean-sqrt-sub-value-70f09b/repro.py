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
   ir_version: 6,
   opset_import: ["" : 11],
   producer_name: "opdiff",
   metadata_props: ["opdiff.session": "extended_level"]
>
main (float[batch,sequence,m] x0) => (float[?,?,?] v13)
   <float c3 =  {4}, float c6 =  {1}, float[8] c10 =  {0.97545624,0.44444954,-0.4836786,0.8393896,-0.27731234,-0.70457584,0.54275024,0.24053861}, float[8] c12 =  {-0.68334526,0.87314826,-0.75715524,0.77274597,0.8019403,-0.1569743,-0.44556087,-0.6526014}>
{
   v1 = ReduceMean <axes: ints = [-1]> (x0)
   v2 = Sub (x0, v1)
   v4 = Pow (v2, c3)
   v5 = ReduceMean <axes: ints = [-1]> (v4)
   v7 = Add (v5, c6)
   v8 = Sqrt (v7)
   v9 = Div (v2, v8)
   v11 = Mul (v9, c10)
   v13 = Add (v11, c12)
}
""")
feeds = {'x0': np.array([[[4.2815695, 52.779827, -15.468281, 40.279716, 39.07473, 51.11516, -13.240129, 40.78446], [-42.63431, 9.121294, -17.738262, -55.52516, -19.288923, -43.100605, -18.208332, 67.86201]]], np.float32)}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
setattr(options, 'graph_optimization_level', getattr(type(getattr(options, 'graph_optimization_level')), 'ORT_ENABLE_EXTENDED'))
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[-0.7062382, 0.88719213, -0.73495734, 0.78735566, 0.7974931, -0.177906, -0.4690967, -0.648277], [-0.69401664, 0.8773723, -0.7566204, 0.75928897, 0.8024168, -0.14913653, -0.4462618, -0.6447341]]], np.float32), tolerance=np.array([[[2.55e-07, 2.23e-07, 2.52e-07, 2.23e-07, 1.49e-07, 1.71e-07, 2.16e-07, 1.37e-07], [1.75e-07, 1.5e-07, 1.19e-07, 2.01e-07, 1.15e-07, 6.78e-08, 7.48e-08, 1.39e-07]]], np.float64))
print("passed")

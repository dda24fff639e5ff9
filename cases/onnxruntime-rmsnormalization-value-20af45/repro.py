"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
Kernels differ from CPU to CPU. This one had: avx avx2 avx512_bf16 avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vp2intersect avx512_vpopcntdq avx512bw avx512cd avx512dq avx512f avx512ifma avx512vbmi avx512vl avx_vnni f16c fma sse4_1 sse4_2 sse4a.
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
   ir_version: 11,
   opset_import: ["" : 23],
   producer_name: "opdiff"
>
main (float[32] x0, float[32] x1) => (float[32] y0) {
   y0 = RMSNormalization <epsilon: float = 0.01, stash_type: int = 11> (x0, x1)
}
""")
feeds = {
    'x0': np.array([0.79213303, 0.25227746, 0.584852, 0.85023874, 0.49820864, 0.44919983, 0.76449007, 0.25435436, 0.16595696, 0.0029586009, 0.66200614, 0.8656764, 0.035857163, 0.21854481, 0.56061566, 0.10849489, 0.664987, 0.092610784, 0.07207012, 0.871156, 0.6532877, 0.8388659, 0.9962324, 0.74598664, 0.69849265, 0.5164823, 0.8600032, 0.5416596, 0.45755628, 0.5741644, 0.13524614, 0.15595432], np.float32),
    'x1': np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 3.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], np.float32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([1.3492802, 0.42971697, 0.99620795, 1.4482547, 0.848624, 0.76514477, 1.3021946, 0.43325463, 0.8480486, 0.0050395345, 1.1276286, 1.4745504, 0.06107732, 0.37225842, 0.954925, 0.18480484, 1.132706, 0.15774862, 0.12276068, 1.483884, 1.112778, 1.4288827, 1.696933, 1.2706767, 1.1897779, 0.87975043, 1.4648869, 0.92263615, 0.7793788, 0.97800326, 0.2303716, 0.26564488], np.float32), tolerance=np.array([2.65e-07, 9.01e-08, 1.85e-07, 3.21e-07, 1.69e-07, 1.55e-07, 2.38e-07, 9.08e-08, 1.72e-07, 9.48e-10, 2.32e-07, 3e-07, 1.18e-08, 7.23e-08, 1.77e-07, 3.77e-08, 2.17e-07, 3.6e-08, 2.23e-08, 3.28e-07, 2.48e-07, 3.06e-07, 3.25e-07, 2.72e-07, 2.17e-07, 1.79e-07, 2.71e-07, 1.97e-07, 1.66e-07, 1.97e-07, 4.24e-08, 5.23e-08], np.float64))
print("passed")

"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
Kernels differ from CPU to CPU. This one had: avx avx2 avx512_bf16 avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vp2intersect avx512_vpopcntdq avx512bw avx512cd avx512dq avx512f avx512ifma avx512vbmi avx512vl avx_vnni f16c fma sse4_1 sse4_2 sse4a.
"""

import ctypes
import os
import platform
from pathlib import Path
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

case = Path(__file__).parent
model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[3,1,6] x0, float[3,1,6] x1, float[3,1,6] x2, float[3,3,10,2] x4, float[3,3,10,2] x5, int32[3,1,10] x6, float[3,1,1,9] x7) => (float[3,1,6] v8, float[3,3,10,2] v9, float[3,3,10,2] v10)
   <int32[1] c3 =  {8}>
{
   v8, v9, v10 = com.microsoft.MultiHeadAttention <num_heads: int = 3, unidirectional: int = 1> (x0, x1, x2, "", "", x7, x4, x5, c3, x6)
}
""")
feeds = {
    'x0': np.array([[[1.4817897, -0.949731, 1.934153, -0.3858727, -0.69641334, 0.121963285]], [[-0.59118384, -0.74699837, 0.1535465, 0.39281666, -0.14059097, 0.46437857]], [[1.6427866, -1.032025, 0.61099464, 0.65584373, 0.34026167, 1.0998347]]], np.float32),
    'x1': np.array([[[-3.49359, -0.36079627, -0.82772124, -3.6749036, -2.2157724, -2.5010836]], [[-3.1043499, -3.5813818, -2.2460458, -3.320387, -3.7385054, -0.57608736]], [[-1.7010286, -2.7873263, -0.38946128, -0.51279074, -2.587881, -2.9153867]]], np.float32),
    'x2': np.array([[[0.0, 0.0, 1.0, -1.0, 4.0, -2.0]], [[-2.0, 1.0, 3.0, -1.0, 4.0, -1.0]], [[-4.0, -3.0, 4.0, 0.0, 4.0, -3.0]]], np.float32),
    'x4': onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/input_3.pb").read_bytes())),
    'x5': onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/input_4.pb").read_bytes())),
    'x6': np.full((3, 1, 10), 0, np.int32),
    'x7': np.array([[[[-1.4504468, 0.5876941, 0.8231223, 0.35932693, 1.7922047, 0.3207995, -0.13870685, -0.13169254, 0.07342711]]], [[[-1.0710632, -1.5487627, 0.6535183, -1.3871895, 0.7026227, 1.3957804, 0.079833634, -0.09042664, 1.233253]]], [[[-0.37209156, -1.0954803, 0.8785609, -0.07830988, 1.4367181, -0.17910628, -0.0804969, -1.1382073, 0.08813937]]]], np.float32),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
for _ in range(50):  # It does not fail every time.
    outputs = session.run(None, feeds)
    assert len(outputs) == 3, outputs
    check(outputs[0], np.array([[[0.88789046, 0.9348961, -0.16251104, -0.23543885, 0.5171942, -0.18792725]], [[-1.6481476, 0.7703683, 0.45980656, -0.6436117, 0.4912675, -0.2570573]], [[-0.22508097, 0.6640878, 0.058306698, 0.568847, 0.035043344, 0.85579133]]], np.float32), tolerance=np.array([[[4.24e-06, 4.18e-06, 4.1e-06, 2.46e-06, 3.42e-06, 1.78e-06]], [[8.24e-06, 4.94e-06, 3.47e-06, 3.86e-06, 4.85e-06, 2.12e-06]], [[1.91e-06, 6.72e-06, 4.08e-06, 3.62e-06, 2.6e-06, 4.85e-06]]], np.float64))
    check(outputs[1], onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/output_1.pb").read_bytes())), tolerance=onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/radius_1.pb").read_bytes())))
    check(outputs[2], onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/output_2.pb").read_bytes())), tolerance=onnx.numpy_helper.to_array(onnx.TensorProto.FromString((case / "test_data_set_0/radius_2.pb").read_bytes())))
print("passed")

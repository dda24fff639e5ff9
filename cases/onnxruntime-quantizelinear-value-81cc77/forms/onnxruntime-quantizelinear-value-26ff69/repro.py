"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
Kernels differ from CPU to CPU. This one had: avx avx2 avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vpopcntdq avx512bw avx512cd avx512dq avx512f avx512ifma avx512vbmi avx512vl f16c fma sse4_1 sse4_2.
"""

import ctypes
import os
import platform
import ml_dtypes
import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort


def to_ort(array):  # NumPy lacks float8_e4m3fn, so tensors cross as bytes.
    tensor = onnx.numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    ctypes.memmove(value.data_ptr() if array.size else 0, tensor.raw_data, len(tensor.raw_data))
    return value


def from_ort(value):
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()) if all(value.shape()) else b""
    return onnx.numpy_helper.to_array(onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data))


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
main (float[1,2] x0, float[2] x1, float8e4m3fn[2] x2) => (float8e4m3fn[1,2] y0) {
   y0 = QuantizeLinear (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([[1.0, 1.0]], np.float32),
    'x1': np.array([1.0, 1.0], np.float32),
    'x2': np.array([0.0, 1.0], ml_dtypes.float8_e4m3fn),
}

if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = [from_ort(y) for y in session.run_with_ort_values(None, {k: to_ort(x) for k, x in feeds.items()})]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[1.0, 2.0]], ml_dtypes.float8_e4m3fn))
print("passed")

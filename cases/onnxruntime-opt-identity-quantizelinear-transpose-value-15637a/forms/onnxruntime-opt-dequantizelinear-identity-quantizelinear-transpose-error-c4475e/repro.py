"""
Fails with onnxruntime-opt 1.32.0. It prints "passed" only on a right result.
"""

import ctypes
import os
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
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float[1] x0, float x1, float8e4m3fn x2, float x3) => (float[1] y0, float[1] y3) {
   y0 = Identity (x0)
   y1 = Transpose (y0)
   y2 = QuantizeLinear (y1, x1, x2)
   y3 = DequantizeLinear (y2, x3)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1.0, ml_dtypes.float8_e4m3fn),
    'x3': np.array(1.0, np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = [from_ort(y) for y in session.run_with_ort_values(None, {k: to_ort(x) for k, x in feeds.items()})]
assert len(outputs) == 2, outputs
check(outputs[0], np.array([1.0], np.float32))
check(outputs[1], np.array([2.0], np.float32), tolerance=np.array([2.41e-07], np.float64))
print("passed")

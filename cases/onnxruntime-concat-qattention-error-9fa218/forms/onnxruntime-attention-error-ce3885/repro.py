"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
"""

import os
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
   opset_import: ["" : 25, "com.microsoft" : 1],
   producer_name: "opdiff",
   metadata_props: ["opdiff.session": "bound_outputs"]
>
main (float[1,1,1] x0, float[n,m] x1, float[m] x2) => (float[?,?,?] y0) {
   y0 = com.microsoft.Attention <num_heads: int = 1> (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[1.0, 1.0, 1.0]], np.float32),
    'x2': np.array([1.0, 1.0, 1.0], np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
binding, buffers = session.io_binding(), {}
for name, x in feeds.items():
    binding.bind_cpu_input(name, x)
for output, y in zip(session.get_outputs(), session.run(None, feeds)):
    y = buffers.setdefault(output.name, np.empty_like(y, order="C"))
    y.reshape(-1).view(np.uint8).fill(1 if y.dtype == bool else 0xA5)
    binding.bind_output(output.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
session.run_with_iobinding(binding)
outputs = [buffers[output.name] for output in session.get_outputs()]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[2.0]]], np.float32), tolerance=np.array([[[5.84e-06]]], np.float64))
print("passed")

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
   ir_version: 9,
   opset_import: ["" : 19, "local" : 1],
   producer_name: "opdiff"
>
main (float[1,8,1] x0, float[8] x1, float[1,1,5,2] x2) => (float[1,2,5,2] y1)
   <int64 c0 =  {1}>
{
   y0 = local.Part0 (x0, c0, x1)
   y1 = local.Part1 (y0, x2)
}
<
  domain: "local",
  opset_import: ["" : 19,"local" : 1]
>
Part0 (t0, t1, t2) => (t3)
{
   t3 = STFT (t0, t1, t2)
}
<
  domain: "local",
  opset_import: ["" : 19,"local" : 1]
>
Part1 (t0, t1) => (t2)
{
   t2 = Concat <axis: int = 1> (t0, t1)
}
""")
feeds = {
    'x0': np.full((1, 8, 1), 1.0, np.float32),
    'x1': np.full((8,), 1.0, np.float32),
    'x2': np.full((1, 1, 5, 2), 1.0, np.float32),
}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[[8.0, 0.0], [0.0, 0.0], [0.0, -0.0], [0.0, 0.0], [0.0, 0.0]], [[1.0, 1.0], [1.0, 1.0], [1.0, 1.0], [1.0, 1.0], [1.0, 1.0]]]], np.float32), tolerance=np.array([[[[4.39e-05, 4.3e-05], [4.3e-05, 4.3e-05], [4.3e-05, 4.3e-05], [4.3e-05, 4.3e-05], [4.3e-05, 4.3e-05]], [[0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]]]], np.float64))
print("passed")

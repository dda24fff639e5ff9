"""
Fails with onnxruntime 1.32.0. It prints "passed" only on a right result.
"""

import os
import tempfile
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
   ir_version: 8,
   opset_import: ["" : 15],
   producer_name: "opdiff",
   metadata_props: ["opdiff.session": "saved_and_reloaded"]
>
main (float16[1] x0) => (float16[1] y1)
   <bool opdiff_nesting_cond =  {1}>
{
   y0 = Neg (x0)
   [opdiff_nesting_If] y1 = If (opdiff_nesting_cond) <else_branch: graph = body () => (float16[1] y1_opdiff_inner) {
      y1_opdiff_inner = Neg (y0)
   }, then_branch: graph = body () => (float16[1] y1_opdiff_inner) {
      y1_opdiff_inner = Neg (y0)
   }>
}
""")
feeds = {'x0': np.array([1.0], np.float16)}

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.intra_op_num_threads = 1
path = os.path.join((folder := tempfile.TemporaryDirectory()).name, "model.onnx")
options.optimized_model_filepath = path
ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
options.optimized_model_filepath, options.graph_optimization_level = "", ort.GraphOptimizationLevel.ORT_DISABLE_ALL
session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
outputs = session.run(None, feeds)
assert len(outputs) == 1, outputs
check(outputs[0], np.array([1.0], np.float16))
print("passed")

"""
Fails with tinygrad 0.14.0. It prints "passed" only on a right result.
"""

import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner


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
main (float[1,1,?] x0) => (float[?,?,?] y0) {
   y0 = Identity (x0)
}
""")
feeds = {'x0': np.array([[[1.0]]], np.float32)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name] for y in model.graph.output]
outputs = [y.numpy() if isinstance(y, Tensor) else np.asarray(y) for y in outputs]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[1.0]]], np.float32))
print("passed")

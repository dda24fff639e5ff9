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
   ir_version: 9,
   opset_import: ["" : 20],
   producer_name: "opdiff"
>
main (uint8[48] x0) => (uint8[1,2,3] y0) {
   y0 = ImageDecoder (x0)
}
""")
feeds = {'x0': np.array([137, 80, 78, 71, 13, 10, 26, 10, 0, 0, 0, 13, 73, 72, 68, 82, 0, 0, 0, 2, 0, 0, 0, 1, 8, 2, 0, 0, 0, 123, 64, 232, 221, 1, 1, 1, 15, 73, 68, 65, 84, 120, 156, 99, 40, 1, 1, 1], np.uint8)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name] for y in model.graph.output]
outputs = [y.numpy() if isinstance(y, Tensor) else np.asarray(y) for y in outputs]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[116, 116, 116], [116, 116, 16]]], np.uint8))
print("passed")

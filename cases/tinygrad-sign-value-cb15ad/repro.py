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
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"


def check_among(elements, ranges):  # The specification allows any of these.
    for actual in np.asarray(elements).tolist():
        assert any(low <= actual <= high or (low != low and actual != actual) for low, high in ranges), f"{actual} is outside {ranges}"

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1] y0) {
   y0 = Sign (x0)
}
""")
feeds = {'x0': np.array([np.nan], np.float32)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name] for y in model.graph.output]
outputs = [y.numpy() if isinstance(y, Tensor) else np.asarray(y) for y in outputs]
assert len(outputs) == 1, outputs
check(outputs[0], np.array([np.nan], np.float32), tolerance=np.array([np.inf], np.float64))
check_among(np.ravel(outputs[0])[[0]], [[np.nan, np.nan], [0.0, 0.0]])
print("passed")

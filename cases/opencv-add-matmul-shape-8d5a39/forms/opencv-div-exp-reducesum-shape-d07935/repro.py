"""
Fails with opencv 5.1.0. It prints "passed" only on a right result.
"""

import numpy as np
import onnx
import cv2


def check(actual, expected, tolerance=0):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype} of shape {actual.shape}"
    right = (actual == expected) | ((actual != actual) & (expected != expected)) | ~np.isfinite(tolerance)
    if expected.dtype != object:
        right |= (tolerance > 0) & np.isclose(actual.astype(float), expected.astype(float), 0, np.nan_to_num(tolerance))
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 6,
   opset_import: ["" : 11],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[1] y1, float[1] y2) {
   y0 = Exp (x0)
   y1 = ReduceSum <axes: ints = [0]> (y0)
   y2 = Div (x1, y1)
}
""")
feeds = {
    'x0': np.array([0.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
assert len(outputs) == 2, outputs
check(outputs[0], np.array([1.0], np.float32), tolerance=np.array([1.32e-06], np.float64))
check(outputs[1], np.array([1.0], np.float32), tolerance=np.array([1.63e-06], np.float64))
print("passed")

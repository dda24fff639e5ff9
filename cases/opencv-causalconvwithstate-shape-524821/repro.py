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
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 29],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[1,1,2] x1) => (float[1,1,2] y1) {
   y0, y1 = CausalConvWithState <dilation: int = 2> (x0, x1)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[[1.0, 1.0]]], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
assert len(outputs) == 1, outputs
check(outputs[0], np.array([[[0.0, 1.0]]], np.float32))
print("passed")

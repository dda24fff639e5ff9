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
   ir_version: 8,
   opset_import: ["" : 18],
   producer_name: "opdiff"
>
main (float[2,2] x0) => (float[2] y0, float[2] y1)
   <float[2] c0 =  {1,1}, float[1] c1 =  {1}>
{
   y0 = MatMul (x0, c0)
   y1 = Add (y0, c1)
}
""")
feeds = {'x0': np.array([[1.0, 1.0], [1.0, 1.0]], np.float32)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
assert len(outputs) == 2, outputs
check(outputs[0], np.array([2.0, 2.0], np.float32), tolerance=np.array([6.02e-07, 6.02e-07], np.float64))
check(outputs[1], np.array([3.0, 3.0], np.float32), tolerance=np.array([9.67e-07, 9.67e-07], np.float64))
print("passed")

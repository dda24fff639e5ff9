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
   opset_import: ["" : 15],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1, float[1] x2, float[1] x3) => (float[1] y3, float[1] y8)
   <float[1] c0 =  {1}, float[1] c1 =  {1}, float[1] c2 =  {1}>
{
   y0 = ReduceMean <axes: ints = [0]> (x0)
   y1 = Sub (x1, y0)
   y2 = Pow (y1, c0)
   y3 = ReduceMean <axes: ints = [0]> (y2)
   y4 = Add (y3, c1)
   y5 = Sqrt (y4)
   y6 = Div (x2, y5)
   y7 = Mul (y6, x3)
   y8 = Add (y7, c2)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
assert len(outputs) == 2, outputs
check(outputs[0], np.array([0.0], np.float32), tolerance=np.array([7.22e-07], np.float64))
check(outputs[1], np.array([2.0], np.float32), tolerance=np.array([1.45e-06], np.float64))
print("passed")

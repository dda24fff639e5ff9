import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[2] x0, float[2] x1, uint8[2] x2) => (uint8[2] y0) {
   y0 = com.microsoft.QuantizeLinear <axis: int = 0> (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([np.inf, 1.0], np.float32),
    'x1': np.array([1.0, 1.0], np.float32),
    'x2': np.array([128, 1], np.uint8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
expected = np.array([255, 2], np.uint8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

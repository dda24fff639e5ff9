import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1] x0, float x1, int8 x2, int8[1] x3, float x4, int8 x5, float x6) => (int8[1] y0) {
   y0 = com.microsoft.QLinearMul (x0, x1, x2, x3, x4, x5, x6)
}
""")
feeds = {
    'x0': np.array([2], np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1, np.int8),
    'x3': np.array([0], np.int8),
    'x4': np.array(1.0, np.float32),
    'x5': np.array(1, np.int8),
    'x6': np.array(1.0, np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
expected = np.array([-1], np.int8)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

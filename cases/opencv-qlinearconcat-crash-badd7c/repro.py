import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 16, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float x0, int8 x1, int8[1] x2, float x3, int8 x4) => (int8[1] y0) {
   y0 = com.microsoft.QLinearConcat <axis: int = 0> (x0, x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.array(1.0, np.float32),
    'x1': np.array(1, np.int8),
    'x2': np.array([1], np.int8),
    'x3': np.array(1.0, np.float32),
    'x4': np.array(1, np.int8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 15],
   producer_name: "opdiff"
>
main (float[1,0] x0, float[0] x1, float[0] x2, float[0] x3, float[0] x4) => (float[1,0] y0) {
   y0 = BatchNormalization (x0, x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.zeros((1, 0), np.float32),
    'x1': np.zeros((0,), np.float32),
    'x2': np.zeros((0,), np.float32),
    'x3': np.zeros((0,), np.float32),
    'x4': np.zeros((0,), np.float32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

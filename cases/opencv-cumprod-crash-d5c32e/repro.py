import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27],
   producer_name: "opdiff"
>
main (float[0] x0, int64 x1) => (float[0] y0) {
   y0 = CumProd (x0, x1)
}
""")
feeds = {
    'x0': np.zeros((0,), np.float32),
    'x1': np.array(0, np.int64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

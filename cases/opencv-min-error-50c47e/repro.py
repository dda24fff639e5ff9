import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1, float[2] x2) => (float[2] y0) {
   y0 = Min (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0, 1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[0] x0, float x1, float[2] x2) => (float[0,1] y0) {
   y0 = OneHot (x0, x1, x2)
}
""")
feeds = {
    'x0': np.zeros((0,), np.float32),
    'x1': np.array(1.0, np.float32),
    'x2': np.array([1.0, 1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (0, 1), f"the shape is {actual.shape}"
print("passed")

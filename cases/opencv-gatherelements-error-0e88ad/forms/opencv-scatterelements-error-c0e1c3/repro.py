import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 29],
   producer_name: "opdiff"
>
main (float[1] x0, int64[2] x1, float[2] x2) => (float[1] y0) {
   y0 = ScatterElements <reduction: string = "mul"> (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([0, 0], np.int64),
    'x2': np.array([1.0, 1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

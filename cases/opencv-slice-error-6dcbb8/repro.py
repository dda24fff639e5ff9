import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (int64[1,1] x0, int64[2] x1, int64[2] x2, int64[2] x3) => (int64[1,1] y0) {
   y0 = Slice (x0, x1, x2, "", x3)
}
""")
feeds = {
    'x0': np.array([[1]], np.int64),
    'x1': np.array([0, 0], np.int64),
    'x2': np.array([-2, -2], np.int64),
    'x3': np.array([-3, -4611686018427387904], np.int64),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for _ in range(50):  # It does not fail every time.
    for name, feed in feeds.items():
        net.setInput(feed, name)
    outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1,1] x0, float[1] x1, int8[1] x2, int8[1,2] x3, float[2] x4, int8[2] x5, float[1] x6, int8[1] x7) => (int8[1,2] y0) {
   y0 = com.microsoft.QGemm (x0, x1, x2, x3, x4, x5, "", x6, x7)
}
""")
feeds = {
    'x0': np.array([[1]], np.int8),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1], np.int8),
    'x3': np.array([[1, 1]], np.int8),
    'x4': np.array([1.0, 1.0], np.float32),
    'x5': np.array([1, 1], np.int8),
    'x6': np.array([1.0], np.float32),
    'x7': np.array([1], np.int8),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

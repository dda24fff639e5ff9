import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 21, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1] x0, float x1, float x2, int8 x3) => (int8[1] y0) {
   y0 = com.microsoft.QLinearSoftmax <opset: int = 1> (x0, x1, "", x2, x3)
}
""")
feeds = {
    'x0': np.array([1], np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1.0, np.float32),
    'x3': np.array(1, np.int8),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

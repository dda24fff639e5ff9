import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1,1,1,2] x0, int64[1,1] x1, float[2,1] x2, float[2,1] x3) => (float[1,1,1,2] y0) {
   y0 = com.microsoft.RotaryEmbedding (x0, x1, x2, x3)
}
""")
feeds = {
    'x0': np.array([[[[1.0, 1.0]]]], np.float32),
    'x1': np.array([[1]], np.int64),
    'x2': np.array([[1.0], [1.0]], np.float32),
    'x3': np.array([[1.0], [1.0]], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

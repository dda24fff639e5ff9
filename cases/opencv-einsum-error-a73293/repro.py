import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float y0) {
   y0 = Einsum <equation: string = "k,j->"> (x0, x1)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

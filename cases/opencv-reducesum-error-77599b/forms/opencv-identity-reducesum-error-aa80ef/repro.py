import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float[0] x0) => (float[1] y1) {
   y0 = ReduceSum (x0)
   y1 = Identity (y0)
}
""")
feeds = {'x0': np.zeros((0,), np.float32)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

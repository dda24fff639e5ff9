import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1] y0, float[1] y1) {
   y0 = Sigmoid (x0)
   y1 = Mul (y0, x0)
}
""")
feeds = {'x0': np.array([1.0], np.float32)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (1,), f"the shape is {actual.shape}"
print("passed")

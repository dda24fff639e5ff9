import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23],
   producer_name: "opdiff"
>
main (float[1,1] x0, int64 x1) => (float[2,2] y0) {
   y0 = DFT (x0, x1)
}
""")
feeds = {
    'x0': np.array([[1.0]], np.float32),
    'x1': np.array(2, np.int64),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (2, 2), f"the shape is {actual.shape}"
print("passed")

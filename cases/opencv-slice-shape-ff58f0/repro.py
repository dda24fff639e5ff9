import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 13],
   producer_name: "opdiff"
>
main (float[2] x0, int64[1] x1, int64[1] x2, int64[1] x3) => (float[1] y0) {
   y0 = Slice (x0, x1, x2, "", x3)
}
""")
feeds = {
    'x0': np.array([1.0, 1.0], np.float32),
    'x1': np.array([0], np.int64),
    'x2': np.array([2], np.int64),
    'x3': np.array([2147483647], np.int64),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (1,), f"the shape is {actual.shape}"
print("passed")

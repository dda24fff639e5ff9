import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 6,
   opset_import: ["" : 11],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[1] y1, float[1] y2) {
   y0 = Exp (x0)
   y1 = ReduceSum <axes: ints = [0]> (y0)
   y2 = Div (x1, y1)
}
""")
feeds = {
    'x0': np.array([0.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (1,), f"the shape is {actual.shape}"
print("passed")

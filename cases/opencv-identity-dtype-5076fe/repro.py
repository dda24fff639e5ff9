import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float16[0] x0) => (float16[0] y0) {
   y0 = Identity (x0)
}
""")
feeds = {'x0': np.zeros((0,), np.float16)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.dtype == np.float16, f"the dtype is {actual.dtype}"
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 12,
   opset_import: ["" : 24],
   producer_name: "opdiff"
>
main (float16[1] x0, int64[1] x1, int64[1] x2) => (float16[0] y0) {
   y0 = Slice (x0, x1, x2)
}
""")
feeds = {
    'x0': np.array([1.0], np.float16),
    'x1': np.array([1], np.int64),
    'x2': np.array([1], np.int64),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.dtype == np.float16, f"the dtype is {actual.dtype}"
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 29],
   producer_name: "opdiff"
>
main (int64[1] x11, int64[1] x14, float[1] v8, int64[1] v13, int64[1] c15) => (float[1] v16) {
   v16 = Slice (v8, x11, v13, x14, c15)
}
""")
feeds = {
    'x11': np.array([1], np.int64),
    'x14': np.array([0], np.int64),
    'v8': np.array([3.0], np.float32),
    'v13': np.array([-2305843009213693952], np.int64),
    'c15': np.array([-9223372036854775808], np.int64),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for _ in range(50):  # It does not fail every time.
    for name, feed in feeds.items():
        net.setInput(feed, name)
    outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (int64[1] v8_start, int64[1] v6) => (int64 v8) {
   v8 = Loop (v6, "", v8_start) <body: graph = body (int64 g0_x6, bool g0_x7,  v8_before) => (bool g0_v9,  v8_after) {
      g0_v9 = Identity (g0_x7)
      v8_after = Identity (g0_x6)
   }>
}
""")
feeds = {
    'v8_start': np.array([1], np.int64),
    'v6': np.array([1], np.int64),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

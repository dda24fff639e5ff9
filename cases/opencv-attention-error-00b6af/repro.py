import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[1,1,1] x1, float[1,1,1] x2, float[1,1,1,1] x3, float[1,1,1,1] x4) => (float[1,1,1] y0) {
   y0, y1, y2, y3 = Attention <q_num_heads: int = 1, kv_num_heads: int = 1, is_causal: int = 0, scale: float = 1, left_window_size: int = -1, right_window_size: int = 1> (x0, x1, x2, "", x3, x4, "")
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[[1.0]]], np.float32),
    'x2': np.array([[[1.0]]], np.float32),
    'x3': np.array([[[[1.0]]]], np.float32),
    'x4': np.array([[[[1.0]]]], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

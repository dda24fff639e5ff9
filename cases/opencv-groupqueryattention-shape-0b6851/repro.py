import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[1,1,1] x1, float[1,1,1] x2, float[1,1,2,1] x3, float[1,1,2,1] x4, int32[1] x5, int32 x6) => (float[1,1,2,1] y1, float[1,1,1,1] y2) {
   y0, y1, "", y2 = com.microsoft.GroupQueryAttention <num_heads: int = 1, kv_num_heads: int = 1, qk_output: int = 1> (x0, x1, x2, x3, x4, x5, x6)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[[1.0]]], np.float32),
    'x2': np.array([[[1.0]]], np.float32),
    'x3': np.array([[[[1.0], [1.0]]]], np.float32),
    'x4': np.array([[[[1.0], [1.0]]]], np.float32),
    'x5': np.array([0], np.int32),
    'x6': np.array(1, np.int32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[1])
assert actual.shape == (1, 1, 1, 1), f"the shape is {actual.shape}"
print("passed")

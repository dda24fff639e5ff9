import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 27, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1,1,2] x0, float x1, int8 x2, float x3, int8 x4) => (int8[1,1,2] y0) {
   y0 = com.microsoft.QLinearGlobalAveragePool <channels_last: int = 1> (x0, x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.array([[[1, 1]]], np.int8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1, np.int8),
    'x3': np.array(1.0, np.float32),
    'x4': np.array(1, np.int8),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (1, 1, 2), f"the shape is {actual.shape}"
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (uint8[1,1,1] x0, float x1, float x2) => (uint8[1,1,1] y0) {
   y0 = com.microsoft.QLinearAveragePool <auto_pad: string = "SAME_LOWER", kernel_shape: ints = [1]> (x0, x1, "", x2)
}
""")
feeds = {
    'x0': np.array([[[1]]], np.uint8),
    'x1': np.array(1.0, np.float32),
    'x2': np.array(1.0, np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22],
   producer_name: "opdiff"
>
main (uint16[1,1,0] x0) => (float[1,1,0] v1) {
   v1 = RandomNormalLike <dtype: int = 1, mean: float = 3, scale: float = 1, seed: float = 0> (x0)
}
""")
feeds = {'x0': np.zeros((1, 1, 0), np.uint16)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main () => (int64[1] y0) {
   y0 = Constant <value_ints: ints = [0]> ()
}
""")
feeds = {}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.dtype == np.int64, f"the dtype is {actual.dtype}"
print("passed")

import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 22],
   producer_name: "opdiff"
>
main (float[1] x0, bool x1) => (float[1] y0) {
   y0 = Dropout (x0, "", x1)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array(True, bool),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert str(actual[(0,)]) != '1.0', '1.0 should be 0 or 2'
print("passed")

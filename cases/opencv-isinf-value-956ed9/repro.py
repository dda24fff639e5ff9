import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 20],
   producer_name: "opdiff"
>
main (double x0) => (bool y0) {
   y0 = IsInf (x0)
}
""")
feeds = {'x0': np.array(1.0, np.float64)}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for _ in range(50):  # It does not fail every time.
    for name, feed in feeds.items():
        net.setInput(feed, name)
    outputs = net.forward([y.name for y in model.graph.output])
    actual = np.asarray(outputs[0])
    expected = np.array(False, bool)
    right = actual == expected
    assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

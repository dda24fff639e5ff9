import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 16, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (float[1,1,1] x0, float[1,1,1] x1, float[1,1,1] x2, int32[1] x3, int32 x4) => (float[1,1,1] y0) {
   y0 = com.microsoft.GroupQueryAttention <num_heads: int = 1, kv_num_heads: int = 1, local_window_size: int = 0> (x0, x1, x2, "", "", x3, x4)
}
""")
feeds = {
    'x0': np.array([[[1.0]]], np.float32),
    'x1': np.array([[[1.0]]], np.float32),
    'x2': np.array([[[1.0]]], np.float32),
    'x3': np.array([0], np.int32),
    'x4': np.array(1, np.int32),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
expected = np.array([[[0.0]]], np.float32)
tolerance = 2.6e-38
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 12],
   producer_name: "opdiff"
>
main (int32[2] x3, double[2,1,1,3] v2) => (double[2,1,1,3] v7)
   <int32[2] c4 =  {-3,1}, int32[2] c6 =  {-2147483648,3}, int32[2] v5 =  {2,-3}>
{
   v7 = Slice (v2, x3, c4, v5, c6)
}
""")
feeds = {
    'x3': np.array([0, 0], np.int32),
    'v2': np.array([[[[0.02067827948770279, 0.5230877906447438, 0.45623392986755334]]], [[[0.3169534548348372, 0.29103773084338214, 0.39200881432178053]]]], np.float64),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for _ in range(50):  # It does not fail every time.
    for name, feed in feeds.items():
        net.setInput(feed, name)
    outputs = net.forward([y.name for y in model.graph.output])
print("passed")

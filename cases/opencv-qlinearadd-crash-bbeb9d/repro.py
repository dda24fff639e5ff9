import ctypes
import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23, "com.microsoft" : 1],
   producer_name: "opdiff"
>
main (int8[1] x0, int8[1] x1) => (int8[1] y0)
   <float c0 =  {1}, float c1 =  {1}, float c2 =  {1}, int8 c3 =  {1}>
{
   y0 = com.microsoft.QLinearAdd (x0, c0, "", x1, c1, "", c2, c3)
}
""")
feeds = {
    'x0': np.array([1], np.int8),
    'x1': np.array([1], np.int8),
}

ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: memory that is never written does not pass for zeros.
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 13],
   producer_name: "opdiff"
>
main (int32[3] x3, int32[3] x5, float[3,2,2] v2) => (float[1,1,1] v7)
   <int32[3] c4 =  {2,2,-5}, int32[3] c6 =  {3,2147483647,-2147483648}>
{
   v7 = Slice (v2, x3, c4, x5, c6)
}
""")
feeds = {
    'x3': np.array([0, -1, -2147483648], np.int32),
    'x5': np.array([-1, -2, -3], np.int32),
    'v2': np.array([[[0.0, -1.3878e-41], [0.0, -1.3871e-41]], [[0.0, -1.3874e-41], [0.0, -1.3874e-41]], [[0.0, -1.3876e-41], [0.0, -1.3873e-41]]], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for _ in range(50):  # It does not fail every time.
    for name, feed in feeds.items():
        net.setInput(feed, name)
    outputs = net.forward([y.name for y in model.graph.output])
print("passed")

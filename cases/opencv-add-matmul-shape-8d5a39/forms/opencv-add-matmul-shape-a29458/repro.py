import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 18],
   producer_name: "opdiff"
>
main (float[2,2] x0) => (float[2] y0, float[2] y1)
   <float[2] c0 =  {1,1}, float[1] c1 =  {1}>
{
   y0 = MatMul (x0, c0)
   y1 = Add (y0, c1)
}
""")
feeds = {'x0': np.array([[1.0, 1.0], [1.0, 1.0]], np.float32)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (2,), f"the shape is {actual.shape}"
print("passed")

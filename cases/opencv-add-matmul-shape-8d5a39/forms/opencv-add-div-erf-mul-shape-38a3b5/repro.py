import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 14],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[1] y3, float[1] y4)
   <float[1] c0 =  {1.4142135}, float[1] c1 =  {1}, float[1] c2 =  {0.5}>
{
   y0 = Div (x0, c0)
   y1 = Erf (y0)
   y2 = Add (y1, c1)
   y3 = Mul (y2, x1)
   y4 = Mul (y3, c2)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
actual = np.asarray(outputs[0])
assert actual.shape == (1,), f"the shape is {actual.shape}"
print("passed")

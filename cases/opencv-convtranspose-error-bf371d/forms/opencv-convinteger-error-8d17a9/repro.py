import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 26],
   producer_name: "opdiff"
>
main () => (int32[1,1,1] y0)
   <int8[1,1,1] c0 =  {1}, int8[1,1,1] c1 =  {1}>
{
   y0 = ConvInteger (c0, c1)
}
""")
feeds = {}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

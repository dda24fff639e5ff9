import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[0,1] x0) => (float[0,1] y0)
   <int64[1] c0 =  {1}>
{
   y0 = ReduceLogSumExp (x0, c0)
}
""")
feeds = {'x0': np.zeros((0, 1), np.float32)}

cv2.setNumThreads(1)
net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
for name, feed in feeds.items():
    net.setInput(feed, name)
outputs = net.forward([y.name for y in model.graph.output])
print("passed")

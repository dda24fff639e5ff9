import numpy as np
import onnx
import cv2

model = onnx.parser.parse_model("""
<
   ir_version: 13,
   opset_import: ["" : 25],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (float[12] y15)
   <float[1,12] c0 =  {1,1,1,1,1,1,1,1,1,1,0,1}, int64[4] c1 =  {1,1,3,4}, float[1,12] c2 =  {1,1,1,1,1,1,1,1,1,1,1,0}, float[1,12] c3 =  {1,1,1,1,1,1,1,1,1,1,1,1}, int64[4] c4 =  {1,1,3,4}, float[1] c5 =  {1}, int64[1] c6 =  {12}>
{
   y0 = MatMul (x0, c0)
   y1 = Reshape (y0, c1)
   y2 = Transpose (y1)
   y3 = MatMul (x0, c2)
   y4 = Reshape (y3, c1)
   y5 = Transpose <perm: ints = [0, 2, 3, 1]> (y4)
   y6 = MatMul (x0, c3)
   y7 = Reshape (y6, c4)
   y8 = Transpose <perm: ints = [0, 2, 1, 3]> (y7)
   y9 = MatMul (y8, y5)
   y10 = Div (y9, c5)
   y11 = Add (x1, y10)
   y12 = Softmax (y11)
   y13 = MatMul (y12, y2)
   y14 = Transpose (y13)
   y15 = Reshape (y14, c6)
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
print("passed")

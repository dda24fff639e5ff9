import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17],
   producer_name: "opdiff"
>
main (float[1,1,1] x0) => (float[1,1,1] y0) {
   y0 = LRN <size: int = 1> (x0)
}
""")
feeds = {'x0': np.array([[[1.0]]], np.float32)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
print("passed")

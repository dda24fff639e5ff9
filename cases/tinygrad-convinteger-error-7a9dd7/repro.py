import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 9,
   opset_import: ["" : 19],
   producer_name: "opdiff"
>
main (int8[1,1,1] x0, int8[1,1,1] x1) => (int32[1,1,1] y0) {
   y0 = ConvInteger (x0, x1, "")
}
""")
feeds = {
    'x0': np.array([[[1]]], np.int8),
    'x1': np.array([[[1]]], np.int8),
}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
print("passed")

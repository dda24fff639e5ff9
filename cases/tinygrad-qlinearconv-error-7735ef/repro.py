import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 12,
   opset_import: ["" : 24],
   producer_name: "opdiff"
>
main (int8[1,1,1] x0, float[1] x1, int8[1] x2, int8[1,1,1] x3, float[1] x4, int8[1] x5, float[1] x6, int8[1] x7) => (int8[1,1,1] y0) {
   y0 = QLinearConv (x0, x1, x2, x3, x4, x5, x6, x7)
}
""")
feeds = {
    'x0': np.array([[[1]]], np.int8),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1], np.int8),
    'x3': np.array([[[1]]], np.int8),
    'x4': np.array([1.0], np.float32),
    'x5': np.array([1], np.int8),
    'x6': np.array([1.0], np.float32),
    'x7': np.array([1], np.int8),
}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
print("passed")

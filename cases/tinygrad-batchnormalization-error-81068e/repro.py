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
main (float[1] x0, float[1] x1, float[1] x2, float[1] x3, float[1] x4) => (float[1] y0) {
   y0, "", y1 = BatchNormalization <training_mode: int = 1> (x0, x1, x2, x3, x4)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([1.0], np.float32),
    'x2': np.array([1.0], np.float32),
    'x3': np.array([1.0], np.float32),
    'x4': np.array([1.0], np.float32),
}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
print("passed")

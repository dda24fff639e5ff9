import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 14,
   opset_import: ["" : 28, "ai.onnx.ml" : 1],
   producer_name: "opdiff"
>
main (float[1,1] x0, int64[1,1] x1) => (float[1,1] y0) {
   y0 = ai.onnx.ml.ArrayFeatureExtractor (x0, x1)
}
""")
feeds = {
    'x0': np.array([[1.0]], np.float32),
    'x1': np.array([[0]], np.int64),
}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
assert actual.shape == (1, 1), f"the shape is {actual.shape}"
print("passed")

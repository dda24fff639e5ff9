import os
import numpy as np
import onnx

os.environ.setdefault("DEV", "CPU")
os.environ["PARALLEL"] = "0"
from tinygrad import Tensor
from tinygrad.nn.onnx import OnnxRunner

model = onnx.parser.parse_model("""
<
   ir_version: 6,
   opset_import: ["" : 11],
   producer_name: "opdiff"
>
main (float[1,1,2] x0) => (float[1,1,2] y0) {
   y0 = Softmax (x0)
}
""")
feeds = {'x0': np.array([[[1.0, 1.0]]], np.float32)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
expected = np.array([[[0.5, 0.5]]], np.float32)
tolerance = 1.4e-06
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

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
   opset_import: ["" : 16],
   producer_name: "opdiff"
>
main (float[1] x0, float[1] x1) => (bool[1] y0) {
   y0 = GreaterOrEqual (x0, x1)
}
""")
feeds = {
    'x0': np.array([1.0], np.float32),
    'x1': np.array([np.nan], np.float32),
}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
expected = np.array([False], bool)
right = actual == expected
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")

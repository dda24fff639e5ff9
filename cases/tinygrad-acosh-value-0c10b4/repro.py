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
   opset_import: ["" : 28],
   producer_name: "opdiff"
>
main (float[1] x0) => (float[1] y0) {
   y0 = Acosh (x0)
}
""")
feeds = {'x0': np.array([3e+19], np.float32)}

results = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
outputs = [results[y.name].numpy() for y in model.graph.output]
actual = np.asarray(outputs[0])
expected = np.array([45.540874], np.float32)
tolerance = 5.6e-05
right = np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
assert np.all(right), f"\nactual:   {actual!r}\nexpected: {expected!r}"
print("passed")
